import pytest

from tests.support.api import open_api


@pytest.fixture(scope="session")
async def api(stack):
    async with open_api(stack) as http:
        yield http
