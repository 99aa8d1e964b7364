import pytest

from tests.browsing import sign_in
from tests.product import Product
from tests.waiting import until


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """`moorage up --demo`, once both its doomed hosts have died. It has no failovers, which would disturb tests."""
    home = tmp_path_factory.mktemp("demo") / "home"
    product = Product(home, migrated=True, MOORAGE_DEMO_OPTIONS="--failover-every 0")
    try:
        product.up("--demo")
        product.env["MOORAGE_HOME"] += "/demo"
        until(lambda: len(product.list("agents", "state=unreachable")) == 2, 120, "the doomed hosts to die", interval=5)
        yield product
    finally:
        product.down()
    assert "Traceback" not in product.log


@pytest.fixture
def home(demo, page):
    """The demo's overview, signed in as its admin."""
    sign_in(page, demo.url, demo.password)
    return page
