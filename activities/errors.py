"""Failures as Temporal should record them."""

from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from duely.billing.errors import DuelyError, Unavailable


@contextmanager
def as_temporal_errors() -> Iterator[None]:
    """An outage is retried without a stack trace; any other expected failure is final."""
    try:
        yield
    except Unavailable as error:
        raise ApplicationError(
            error.message, type="Unavailable", category=ApplicationErrorCategory.BENIGN
        ) from None
    except DuelyError as error:
        raise ApplicationError(error.message, type=error.code, non_retryable=True) from None
