"""What PHP can show of the plugin without WordPress. The rest is in tests/real_shops/plugin/."""

import json
import re
import shutil
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook

from duely.billing.calendar import Interval
from duely.billing.effects import Kind
from duely.notify.webhooks import _signed
from duely.settings.webhooks import Endpoint
from tests.support.processes import ROOT
from tests.support.webhooks import OLD_SECRET, SECRET

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs PHP")

PLUGIN = ROOT / "woocommerce-plugin"
BODY = '{"type": "subscription.active", "name": "Zoë"}'


def php(expression, *classes, given=None):
    """Its value for each of the `given`, which it knows as `$it`."""
    program = f"""
    namespace {{ function __($text) {{ return $text; }} }}
    namespace Duely\\WooCommerce {{
        foreach (array_slice($argv, 1) as $class) require "$class.php";
        $each = function ($it) {{
            try {{ return {expression}; }} catch (Refused) {{ return 'refused'; }}
        }};
        echo json_encode(array_map($each, json_decode(stream_get_contents(STDIN), true)));
    }}"""
    ran = subprocess.run(
        ["php", "-r", program, *classes],
        cwd=PLUGIN / "duely/src",
        input=json.dumps(given or [None]),
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(ran.stdout)


def test_the_zip_holds_one_folder_with_every_part_of_the_plugin(tmp_path):
    subprocess.run([PLUGIN / "zip", tmp_path / "plugin.zip"], check=True, capture_output=True)

    with zipfile.ZipFile(tmp_path / "plugin.zip") as archive:
        names = set(archive.namelist())
        assert b"Plugin Name:" in archive.read("duely/duely.php")
        parts = re.findall(r"(\w+)\\(\w+)::class", archive.read("duely/src/Plugin.php").decode())
    assert all(name.startswith("duely/") for name in names)
    assert parts
    assert {f"duely/src/{folder}/{part}.php" for folder, part in parts} <= names


def test_only_a_fresh_webhook_with_duelys_signature_is_believed():
    endpoint = Endpoint(url="https://shop.example/", secret=SECRET, old_secret=OLD_SECRET)
    headers = _signed(endpoint, "evt_1", BODY.encode())
    sent = {
        "secret": SECRET,
        "id": headers["webhook-id"],
        "timestamp": headers["webhook-timestamp"],
        "body": BODY,
        "header": headers["webhook-signature"],
    }
    then = datetime.now(UTC) - timedelta(hours=1)
    stale = {
        "timestamp": str(int(then.timestamp())),
        "header": Webhook(SECRET).sign("evt_1", then, BODY),
    }
    good = [{}, {"secret": OLD_SECRET}]
    bad = [stale, {"body": f"{BODY} "}, {"id": "evt_2"}, {"header": ""}, {"secret": ""}]

    verdicts = php(
        r"Events\Signature::isValid(...$it)",
        "Events/Signature",
        given=[sent | change for change in good + bad],
    )

    assert verdicts == [True] * len(good) + [False] * len(bad)


def test_a_product_takes_just_the_intervals_that_duely_does():
    texts = ["1 month", "month", " 2Weeks ", "1 years", "100 years", "101 years", "0 days"]
    texts += ["1200 months", "1201 months", "monthly", "-1 day", "1.5 weeks", "1 month 2 days"]

    def duelys(text):
        try:
            return Interval.model_validate(text).model_dump()
        except ValidationError:
            return "refused"

    read = php(
        r"Products\Terms::parse(['duely_interval' => $it])->interval",
        *("Failure", "Refused", "Products/Terms"),
        given=texts,
    )

    assert read == [duelys(text) for text in texts]


def test_an_orders_total_is_shared_out_to_the_cent():
    exact, with_credit, free = php(
        r"Orders\Shares::of(...$it)",
        "Orders/Shares",
        given=[[1856, [999, 357, 500]], [1000, [999, 999, 999]], [0, [0, 0]]],
    )

    assert (exact, with_credit, free) == ([999, 357, 500], [333, 334, 333], [0, 0])


def test_the_plugin_asks_only_for_events_that_exist():
    (asked,) = php(r"Events\News::TYPES", "Events/News")

    assert set(asked) <= set(Kind)
    assert Kind.UPDATED in asked
