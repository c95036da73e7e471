"""The simulator on fixed seeds, for about a minute."""

import json
import subprocess
import sys

import pytest

from bench.lives.run import explained, run_lives
from bench.processes import CHECKOUT


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_thousand_lives_break_no_law(seed):
    tally = run_lives(seed, range(1000))

    assert not tally.violations, "\n".join(map(explained, tally.first_seeds.values()))


def test_the_command_plays_the_same_lives_on_any_number_of_cores():
    arguments = "-m bench.lives --lives 300 --seed 6 --cores 2 --json"
    done = subprocess.run(
        [sys.executable, *arguments.split()], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    report, alone = json.loads(done.stdout), run_lives(6, range(300))
    assert (report["lives"], report["events"], report["violations"]) == (300, alone.events, 0)
    assert report["pairs"]["change + refund"] == alone.meetings["change", "refund"] > 0
    assert report["unmet_pairs"] == [pair for pair, lives in report["pairs"].items() if not lives]
