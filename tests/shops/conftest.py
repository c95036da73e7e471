import pytest

from tests.support.shops import open_shop_stack


@pytest.fixture(scope="package")
async def woocommerce(temporal, tmp_path_factory):
    async with open_shop_stack(temporal, tmp_path_factory.mktemp("woo"), "woocommerce") as stack:
        yield stack


@pytest.fixture(scope="package")
async def magento(temporal, tmp_path_factory):
    async with open_shop_stack(temporal, tmp_path_factory.mktemp("magento"), "magento") as stack:
        yield stack


@pytest.fixture(params=["woocommerce", "magento"])
def shop(request, woocommerce, magento):
    """A stack with each kind of shop in turn."""
    return {"woocommerce": woocommerce, "magento": magento}[request.param]
