"""Posting to a chat service: in its turn, within its size, and believing only its verdict."""

import hashlib

from agentsandbox.errors import PermanentError, TemporaryError
from agentsandbox.modules.builtin.notification import bots
from agentsandbox.modules.builtin.notification.config import NotificationConfig, is_slack_bot
from agentsandbox.modules.builtin.notification.pacing import Pacer
from agentsandbox.modules.builtin.web import client
from agentsandbox.modules.builtin.web.failures import cut_off
from agentsandbox.modules.builtin.wording import fitted
from agentsandbox.modules.step import Step
from agentsandbox.templates import Template

_BOTS: dict[str, type[bots.Bot]] = {
    "slack": bots.SlackWebhook,
    "feishu": bots.Feishu,
    "dingtalk": bots.DingTalk,
    "wecom": bots.WeCom,
}
_LINKS = ("https://", "http://", "mailto:")
_LONGEST_VERDICT = 1 << 20


async def send(config: NotificationConfig, message: Template, step: Step) -> None:
    by_token = config.channel == "slack" and is_slack_bot(config.model_fields_set, step.env)
    bot = (bots.SlackBot if by_token else _BOTS[config.channel])(config, step)
    text = fitted(_with_no_tag_completed(message), bot.limit, bot.size, bot.escape)
    destination = hashlib.sha256(f"{bot.service} {bot.url} {bot.room}".encode()).hexdigest()
    pacer = step.resource(f"pacer {destination}", lambda: Pacer(bot.service, bot.rates))
    await pacer.wait(step)
    # Made after the wait, since a signature holds the time.
    post = bot.post(text)
    reply = await client.send(
        step,
        "POST",
        bot.url,
        params=post.params,
        headers={"Content-Type": "application/json; charset=utf-8", **(post.headers or {})},
        json=post.json,
        idempotent=config.idempotent,
        max_bytes=_LONGEST_VERDICT,
        label=bot.service,
    )
    answer = bot.answer(reply)
    if reply.ok and answer and answer.code == bot.sent:
        return
    error = _failure(bot, reply, answer)
    away = bot.throttled.get(answer.code) if answer else None
    if isinstance(error, TemporaryError) and (away or reply.status == 429):
        error.retry_after = pacer.throttled(step, reply.retry_after or away or 1)
    raise error


def _failure(bot: bots.Bot, reply: client.Reply, answer: bots.Answer | None) -> Exception:
    if not answer:
        if not reply.ok:
            return client.status_error(reply)
        said = client.excerpt(reply.text, reply.request)
        return cut_off(reply.request, f'did not confirm the message, but answered "{said}"')
    said = client.excerpt(f"{answer.code} {answer.words}", reply.request)
    passing = answer.code in bot.throttled or answer.code in bot.busy
    if reply.status == 429 or not (reply.ok or passing):
        return client.status_error(reply, said)
    if answer.code in bot.doubtful:
        return cut_off(reply.request, f"answered {said}")
    kind = TemporaryError if passing else PermanentError
    return kind(f"{bot.service} refused the message: {said.rstrip('.')}.")


def _with_no_tag_completed(message: Template) -> Template:
    """In `Ann <{{ email }}>` the bracket is the author's, and "!channel" would make a tag of it.

    A space of no width prevents that. A link, as in `<{{ url }}|the order>`, is what was meant.
    """
    values = (
        f"\u200b{value}" if part.endswith("<") and not value.startswith(_LINKS) else value
        for part, value in zip(message.parts, message.values, strict=False)
    )
    return Template(message.parts, tuple(values))
