import pytest

from tests.support.api import open_api
from tests.support.catalogue import OFFER


@pytest.fixture(scope="session")
async def shop(stack):
    """The shared stack with `OFFER` applied. A test that edits entries adds its own."""
    await stack.client.apply_catalogue(OFFER)
    return stack


@pytest.fixture(scope="session")
async def api(shop):
    async with open_api(shop) as http:
        yield http
