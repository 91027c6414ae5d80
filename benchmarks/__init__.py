"""What a step costs in AgentSandbox and in its peers. Run `python -m benchmarks --help`."""

import os

# Set here, so that it holds before any peer is imported, and in every child process.
os.environ.update(
    DO_NOT_TRACK="1",
    BURR_TELEMETRY_ENABLED="false",
    HAYSTACK_TELEMETRY_ENABLED="False",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
    TEMPORAL_VERSION_CHECK_DISABLED="1",
)
