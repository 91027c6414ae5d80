"""The values that steps exchange: copying, storing, comparing and showing them, exactly."""

from agentsandbox.values.codec import decode, encode
from agentsandbox.values.copying import MAX_DEPTH, snapshot
from agentsandbox.values.display import to_json
from agentsandbox.values.equality import same
from agentsandbox.values.kinds import SCALARS
from agentsandbox.values.objects import fields_of
from agentsandbox.values.patches import Patch, diff, patch, touched
from agentsandbox.values.registry import register_value
from agentsandbox.values.sizes import NEW
from agentsandbox.values.views import read_only

__all__ = [
    "MAX_DEPTH",
    "NEW",
    "SCALARS",
    "Patch",
    "decode",
    "diff",
    "encode",
    "fields_of",
    "patch",
    "read_only",
    "register_value",
    "same",
    "snapshot",
    "to_json",
    "touched",
]
