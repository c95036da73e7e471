"""Has the release write a ledger, migrates it, and counts the differences."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.upgrade.compare import BY_A_CHANGED_RULE, differences
from bench.upgrade.shown import Shown
from duely.ledger import audit, schema
from duely.ledger.engine import Ledger

RELEASE = "1d49974"
ROOT = Path(__file__).parents[2]


def release_is_at_hand() -> bool:
    """A shallow clone or an unpacked archive does not have it."""
    return _git("cat-file", "-e", RELEASE).returncode == 0


async def prove(database_url: str, lives: int, seed: int) -> dict[str, Any]:
    shown = {each.id: each for each in _written_by_the_release(database_url, lives, seed)}
    ledger, started = Ledger(database_url), time.monotonic()
    try:
        await schema.migrate(ledger, "test")
        seconds = time.monotonic() - started
        found = [
            (books.subscription.id, difference)
            async for page in audit.books(ledger)
            for books in page
            for difference in differences(shown.pop(books.subscription.id), books)
        ]
    finally:
        await ledger.close()
    explained = Counter(what for _, what in found if what.startswith(BY_A_CHANGED_RULE))
    unexplained = [f"{id}: {what}" for id, what in found if what not in explained]
    return {
        "lives": lives,
        "migrated_per_second": round(lives / seconds),
        **explained,
        "unexplained": unexplained + [f"{id}: lost" for id in shown],
    }


def _written_by_the_release(database_url: str, lives: int, seed: int) -> list[Shown]:
    with TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(_git("archive", RELEASE, "duely").stdout)) as archive:
            archive.extractall(folder, filter="data")
        output = Path(folder, "shown")
        # The working folder comes first on the path, so `duely` is the release and `bench` is ours.
        command = [
            sys.executable,
            "-m",
            "bench.upgrade.released",
            database_url,
            str(lives),
            str(seed),
        ]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        subprocess.run([*command, output], cwd=folder, env=environment, check=True)
        shown: list[Shown] = pickle.loads(output.read_bytes())
    return shown


def _git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=False)
