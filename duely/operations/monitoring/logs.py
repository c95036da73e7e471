"""Structured logs on standard error: readable at a terminal, JSON lines elsewhere."""

import logging
import sys
from typing import Any

import structlog

from duely.settings import Settings


def configure_logging(settings: Settings) -> None:
    stamp: list[Any] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    render: list[Any] = (
        # The plain traceback, because the rich one prints local variables.
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[*stamp, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamp,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    # Libraries log addresses and bodies below this level, so the setting applies to Duely alone.
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    for ours in ("duely", "worker", "activities"):
        logging.getLogger(ours).setLevel(level)
