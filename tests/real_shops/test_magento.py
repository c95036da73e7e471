"""Runs the sandbox's Magento stories against a real shop, in which they make products and orders.

Its default store view must have the base currency EUR, and its integration every permission.
"""

import os

import pytest

from tests.shops.test_magento_orders import *  # noqa: F403
from tests.support.magento import open_magento

NAMES = ("url", "consumer_key", "consumer_secret", "access_token", "access_token_secret")
SHOP = {name: os.environ.get(f"TEST_MAGENTO_{name.upper()}") for name in NAMES}

pytestmark = pytest.mark.skipif(not all(SHOP.values()), reason="TEST_MAGENTO_URL or a key is unset")


@pytest.fixture(scope="module")
async def magento(temporal, tmp_path_factory):
    home = tmp_path_factory.mktemp("magento")
    async with open_magento(temporal, home, **SHOP, timeout=60, poll_seconds=5) as stack:
        yield stack
