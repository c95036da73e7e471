"""Temporal's core logs to standard output by default, where it would spoil `--json`."""

import logging
from functools import cache

from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig


@cache
def forward_temporal_logs() -> None:
    forwarding = LogForwardingConfig(logging.getLogger("temporalio"))
    telemetry = TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding))
    Runtime.set_default(Runtime(telemetry=telemetry), error_if_already_set=False)
