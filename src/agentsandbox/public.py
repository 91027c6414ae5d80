"""The names that `agentsandbox` exports."""

from agentsandbox.definition import Pipeline, PipelineNode, PipelineParser
from agentsandbox.errors import (
    AgentSandboxError,
    BrokerError,
    BudgetSpent,
    ConfigError,
    DataError,
    InputError,
    NotYet,
    OtherRun,
    PermanentError,
    PipelineError,
    RunBusy,
    RunCancelled,
    RunFailed,
    RunOverBudget,
    RunStopped,
    RunWaiting,
    StoreError,
    TemplateError,
    TemporaryError,
    Unfinished,
)
from agentsandbox.modules.base import BaseModule, ModuleConfig
from agentsandbox.modules.masking import mark_secret, mask_secrets
from agentsandbox.modules.registry import ModuleRegistry, module
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Spending, Usage
from agentsandbox.modules.waits import Wait
from agentsandbox.observe.events import RunEvent, subscribe
from agentsandbox.observe.logs import JsonFormatter, log_event, log_json
from agentsandbox.observe.metrics import serve_metrics
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.profiling.reports import PipelineProfile, Profile
from agentsandbox.runs import Runs
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.inspection.reports import RunReport, StepReport
from agentsandbox.runtime.letters import Question
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import RunInfo
from agentsandbox.sync_runs import SyncRuns
from agentsandbox.templates import Template
from agentsandbox.values import register_value

__all__ = [
    "AgentSandboxError",
    "BaseModule",
    "BrokerError",
    "BudgetSpent",
    "ConfigError",
    "DataError",
    "InputError",
    "JsonFormatter",
    "ModuleConfig",
    "ModuleRegistry",
    "NotYet",
    "Orchestrator",
    "OtherRun",
    "PermanentError",
    "Pipeline",
    "PipelineError",
    "PipelineNode",
    "PipelineParser",
    "PipelineProfile",
    "Profile",
    "Question",
    "RunBusy",
    "RunCancelled",
    "RunEvent",
    "RunFailed",
    "RunHandle",
    "RunInfo",
    "RunOverBudget",
    "RunReport",
    "RunResult",
    "RunStopped",
    "RunWaiting",
    "Runs",
    "Spending",
    "Step",
    "StepReport",
    "StoreError",
    "SyncRuns",
    "Template",
    "TemplateError",
    "TemporaryError",
    "Unfinished",
    "Usage",
    "Wait",
    "log_event",
    "log_json",
    "mark_secret",
    "mask_secrets",
    "module",
    "register_value",
    "serve_metrics",
    "subscribe",
]
