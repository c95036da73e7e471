import asyncio
import json
import os
import shutil
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support.signups import PAYS, SOFT

EXAMPLES = Path(__file__).parents[2] / "examples"


async def run_example(api, program, script, *arguments):
    reach = {"DUELY_URL": str(api.base_url), "DUELY_KEY": api.headers["authorization"].split()[1]}
    process = await asyncio.create_subprocess_exec(
        program, EXAMPLES / script, *arguments, env=os.environ | reach, stdout=PIPE
    )
    printed, _ = await process.communicate()
    return process.returncode, printed.decode()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_the_curl_example_can_be_run_twice_and_charges_once(stack, api):
    story = stack.story()
    status, printed = await run_example(api, "sh", "signup.sh", story.id)
    statuses = [json.loads(line)["status"] for line in printed.splitlines()]

    assert (status, statuses) == (0, ["active", "paused", "active"])
    assert (await run_example(api, "sh", "signup.sh", story.id))[0] == 0
    assert await story.charges() == [(1, "paid")]


@pytest.mark.skipif(not shutil.which("php"), reason="needs PHP")
@pytest.mark.parametrize(
    ("token", "status", "link", "charges"),
    [
        ([PAYS], 0, "/portal/", [(1, "paid")]),
        ([SOFT], 1, "/recovery/", [(1, "declined")]),
        ([], 0, "/checkout/", []),
    ],
)
async def test_the_php_example(stack, api, token, status, link, charges):
    story = stack.story()
    exited, printed = await run_example(api, "php", "signup.php", story.id, *token)

    assert exited == status
    assert link in printed
    assert await story.charges() == charges
