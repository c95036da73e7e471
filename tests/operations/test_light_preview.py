import json
import subprocess
import sys

from tests.support.processes import ROOT

SIGNUP = {
    "id": "sub_1",
    "customer": {"id": "ada", "email": "ada@example.com"},
    "currency": "EUR",
    "interval": "1 month",
    "lines": [{"name": "Membership", "unit_price": "20.00"}],
    "payment_method": {"gateway": "stripe", "customer": "cus_1", "token": "pm_card_visa"},
    "first_cycle": "charge",
}


def test_a_preview_that_names_no_plan_loads_neither_database_nor_temporal(tmp_path):
    command = [sys.executable, "-X", "importtime", ROOT / "starter.py", "preview", "-", "--json"]

    ran = subprocess.run(
        command, input=json.dumps(SIGNUP), capture_output=True, text=True, cwd=tmp_path, check=True
    )

    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert json.loads(ran.stdout)[0]["total"] == "20.00"
    assert loaded & {"pydantic", "sqlalchemy", "temporalio"} == {"pydantic"}
