"""Failures as Temporal should record them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from duely.billing.errors import DuelyError, Unavailable
from duely.operations.safeguards.guards import LedgerBehind, stop_for_restore
from duely.operations.services import Services


@asynccontextmanager
async def as_temporal_errors(services: Services) -> AsyncIterator[None]:
    """An outage is waited out, and recorded without a stack trace."""
    try:
        yield
    except LedgerBehind:
        raise _passing(await stop_for_restore(services)) from None
    except DuelyError as error:
        raise _passing(error) from None


def _passing(error: DuelyError) -> ApplicationError:
    is_outage = isinstance(error, Unavailable)
    category = (
        ApplicationErrorCategory.BENIGN if is_outage else ApplicationErrorCategory.UNSPECIFIED
    )
    return ApplicationError(
        error.message, type=error.code, non_retryable=not is_outage, category=category
    )
