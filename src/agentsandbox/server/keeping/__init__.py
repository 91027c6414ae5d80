"""What a server does with nobody asking: carrying runs on, schedules, and taking in webhooks."""

from agentsandbox.server.keeping.keeper import Keeper
from agentsandbox.server.keeping.live import TooBusy
from agentsandbox.server.keeping.schedules import ScheduleInfo
from agentsandbox.server.keeping.signatures import BadSignature
from agentsandbox.server.keeping.webhooks import NoWebhook

__all__ = ["BadSignature", "Keeper", "NoWebhook", "ScheduleInfo", "TooBusy"]
