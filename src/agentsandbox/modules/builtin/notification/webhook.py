"""`channel: webhook`: a JSON event, signed as the Standard Webhooks specification says."""

import json
from datetime import UTC, datetime
from typing import Any

from agentsandbox.modules.builtin.notification.bots import signature
from agentsandbox.modules.builtin.notification.config import (
    WEBHOOK_SECRET,
    WEBHOOK_URL,
    NotificationConfig,
)
from agentsandbox.modules.builtin.web import client
from agentsandbox.modules.step import Step
from agentsandbox.modules.webhook_keys import signing_key
from agentsandbox.values import to_json


async def send(config: NotificationConfig, message: Any, step: Step) -> None:
    url = WEBHOOK_URL.read(config, step)
    keys = [signing_key(secret) for secret in WEBHOOK_SECRET.read(config, step).split()]
    now, data = datetime.now(UTC), to_json(message)
    event = {
        "type": config.event,
        "timestamp": now.isoformat(timespec="seconds"),
        "data": data if isinstance(data, dict) else {"message": data},
    }
    body = json.dumps(event, separators=(",", ":")).encode()
    name, seconds = f"msg_{step.key}", int(now.timestamp())
    signed = f"{name}.{seconds}.".encode() + body
    headers = {
        "Content-Type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": str(seconds),
        "webhook-signature": " ".join(f"v1,{signature(key, signed)}" for key in keys),
    }
    reply = await client.send(
        step, "POST", url, headers=headers, content=body, idempotent=config.idempotent
    )
    client.raise_for_status(reply)
