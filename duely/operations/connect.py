"""How Duely's own processes reach Temporal."""

import logging
from functools import cache

from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from duely.client import Client
from duely.settings import Settings


async def connect(settings: Settings) -> Client:
    forward_temporal_logs()
    return await Client.connect(settings)


@cache
def forward_temporal_logs() -> None:
    """Temporal's core logs to standard output by default, where it would spoil `--json`."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio"))
    telemetry = TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding))
    Runtime.set_default(Runtime(telemetry=telemetry), error_if_already_set=False)
