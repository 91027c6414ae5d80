"""Tests of pipelines: mocked nodes, scripted answers, skipped time, and what to expect."""

from agentsandbox.testing.case import Case
from agentsandbox.testing.completions import ModelReply, ModelRequest, ToolCall
from agentsandbox.testing.files import find_cases
from agentsandbox.testing.model import ScriptedModel
from agentsandbox.testing.outcome import Outcome
from agentsandbox.testing.script import Answer, Call, CaseFailed, Expected, Mock, Signal
from agentsandbox.testing.taken import TakenStep

__all__ = [
    "Answer",
    "Call",
    "Case",
    "CaseFailed",
    "Expected",
    "Mock",
    "ModelReply",
    "ModelRequest",
    "Outcome",
    "ScriptedModel",
    "Signal",
    "TakenStep",
    "ToolCall",
    "find_cases",
]
