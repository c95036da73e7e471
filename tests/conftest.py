import gc
import os
import ssl
from functools import cache, partial

import pytest
from hypothesis import HealthCheck, settings
from temporalio.testing import WorkflowEnvironment

from duely.cli.local.temporal import PROMPT_QUEUES
from tests.support.servers import TEMPORAL
from tests.support.stack import open_stack

# Temporal deletes a run only once its queues have recorded how far they are, every 30 seconds.
PROMPT_DELETION = [
    word
    for queue in ("transfer", "visibility")
    for word in ("--dynamic-config-value", f'history.{queue}ProcessorUpdateAckInterval="2s"')
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own settings must never lead a test to a real ledger, Temporal or gateway.
for name in [name for name in os.environ if name.startswith(("DUELY_", "TEMPORAL_"))]:
    del os.environ[name]
os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull

# Each HTTP client would read the system's certificates, which takes longer than most tests do.
ssl.create_default_context = cache(ssl.create_default_context)


def pytest_collection_finish():
    # A full collection would walk every module and test, and stall the workers in this process.
    gc.freeze()


@pytest.fixture(scope="session")
async def temporal():
    async with await WorkflowEnvironment.start_local(
        dev_server_existing_path=TEMPORAL,
        dev_server_log_level="never",
        dev_server_extra_args=(*PROMPT_QUEUES, *PROMPT_DELETION),
    ) as server:
        yield server


@pytest.fixture(scope="session")
async def stack(temporal, tmp_path_factory):
    """Shared, with default settings. Tests keep apart by using subscriptions of their own."""
    async with open_stack(temporal, tmp_path_factory.mktemp("stack")) as stack:
        yield stack


@pytest.fixture
def own_stack(temporal, tmp_path):
    """`async with own_stack(with_worker=False, **settings) as stack`"""
    return partial(open_stack, temporal, tmp_path)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"temporal", "database_url"} & set(item.fixturenames):
            item.add_marker(pytest.mark.database)
