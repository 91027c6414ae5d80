"""What each chat service takes, and how it says that it did not."""

import hashlib
import hmac
import json
import time
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from agentsandbox.modules.builtin.notification import config as settings
from agentsandbox.modules.builtin.notification.config import NotificationConfig
from agentsandbox.modules.builtin.notification.pacing import Rate
from agentsandbox.modules.builtin.web.client import Reply
from agentsandbox.modules.builtin.wording import utf8_size, utf16_size
from agentsandbox.modules.step import Step

# The largest request that Feishu and DingTalk take, less room for the JSON around the text.
_BODY_BYTES = 20_000 - 200


class Post(NamedTuple):
    json: dict[str, Any]
    params: dict[str, str] | None = None
    headers: dict[str, str] | None = None


class Answer(NamedTuple):
    """The verdict in a reply's body."""

    code: str
    words: str = ""


class Bot:
    """One destination, as one attempt sees it."""

    service: ClassVar[str]
    rates: ClassVar[tuple[Rate, ...]]
    limit: ClassVar[int]
    """Of the text's `size`."""
    sent: ClassVar[str] = "0"
    throttled: ClassVar[Mapping[str, float]] = {}
    """The codes that say to slow down, each with the seconds for which to stay away."""
    busy: ClassVar[tuple[str, ...]] = ()
    """The codes that say to try again."""
    doubtful: ClassVar[tuple[str, ...]] = ()
    """The codes after which the message may have been posted all the same."""

    url: str
    room = ""
    """Which of the destinations behind `url` it is."""

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        raise NotImplementedError

    def size(self, text: str) -> int:
        return utf8_size(json.dumps(text, ensure_ascii=False))

    def escape(self, text: str) -> str:
        return text

    def post(self, text: str) -> Post:
        return Post({"msgtype": "text", "text": {"content": text}})

    def answer(self, reply: Reply) -> Answer | None:
        """None if the reply is not in the service's form."""
        return _coded(reply, "errcode", "errmsg")


class SlackWebhook(Bot):
    service, limit, sent = "Slack", 40_000, "ok"
    rates = (Rate(4, 4),)  # One a second, in the short bursts that Slack allows.

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        self.url = settings.SLACK_URL.read(config, step)

    def size(self, text: str) -> int:
        return utf16_size(text)

    def escape(self, text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    def post(self, text: str) -> Post:
        return Post({"text": text})

    def answer(self, reply: Reply) -> Answer | None:
        return Answer("ok") if reply.text.strip() == "ok" else None


class SlackBot(SlackWebhook):
    throttled: ClassVar = {"ratelimited": 1, "rate_limited": 1}
    busy = ("service_unavailable", "request_timeout")
    doubtful = ("fatal_error", "internal_error")

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        api = settings.SLACK_API.read(config, step) or "https://slack.com/api"
        self.url = f"{api.rstrip('/')}/chat.postMessage"
        self.room = settings.SLACK_CHANNEL.read(config, step)
        self._token = settings.SLACK_TOKEN.read(config, step)

    def post(self, text: str) -> Post:
        headers = {"Authorization": f"Bearer {self._token}"}
        return Post({"channel": self.room, "text": text}, headers=headers)

    def answer(self, reply: Reply) -> Answer | None:
        body = reply.fields()
        if body.get("ok") is True:
            return Answer("ok")
        return Answer(str(body["error"])) if "error" in body else None


class Feishu(Bot):
    service, limit = "Feishu", _BODY_BYTES
    rates = (Rate(5, 1), Rate(100, 60))
    throttled: ClassVar = {"11232": 10}

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        self.url = settings.FEISHU_URL.read(config, step)
        self._secret = settings.FEISHU_SECRET.read(config, step)

    def escape(self, text: str) -> str:
        """It documents no escapes, so a tag or a link is opened with a full-width sign."""
        return text.replace("<", "＜").replace("](", "]（")

    def post(self, text: str) -> Post:
        body: dict[str, Any] = {"msg_type": "text", "content": {"text": text}}
        if self._secret:
            now = str(int(time.time()))
            body |= {"timestamp": now, "sign": signature(f"{now}\n{self._secret}".encode(), b"")}
        return Post(body)

    def answer(self, reply: Reply) -> Answer | None:
        return _coded(reply, "code", "msg") or _coded(reply, "StatusCode", "StatusMessage")


class DingTalk(Bot):
    """Its text has no markup, and mentions nobody, so there is nothing to escape."""

    service, limit = "DingTalk", _BODY_BYTES
    rates = (Rate(20, 60),)
    throttled: ClassVar = {"410100": 600, "130101": 600}
    busy = ("-1",)

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        self.url = settings.DINGTALK_URL.read(config, step)
        self._secret = settings.DINGTALK_SECRET.read(config, step)

    def post(self, text: str) -> Post:
        if not self._secret:
            return super().post(text)
        now = str(int(time.time() * 1000))
        sign = signature(self._secret.encode(), f"{now}\n{self._secret}".encode())
        return Post(super().post(text).json, {"timestamp": now, "sign": sign})


class WeCom(Bot):
    service, limit = "WeCom", 2048
    rates = (Rate(20, 60),)
    throttled: ClassVar = {"45009": 60}
    busy = ("-1",)

    def __init__(self, config: NotificationConfig, step: Step) -> None:
        self.url = settings.WECOM_URL.read(config, step)

    def size(self, text: str) -> int:
        return utf8_size(text)

    def escape(self, text: str) -> str:
        return text.replace("<", "＜")


def signature(key: bytes, message: bytes) -> str:
    return b64encode(hmac.digest(key, message, hashlib.sha256)).decode()


def _coded(reply: Reply, code: str, words: str) -> Answer | None:
    body = reply.fields()
    return Answer(str(body[code]), str(body.get(words, ""))) if code in body else None
