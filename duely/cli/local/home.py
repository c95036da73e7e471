"""The home folder, which one `duely dev` or `duely demo` holds at a time."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from duely.billing.errors import InvalidInput, Refused
from duely.settings import DEV_FILE


@contextmanager
def holding(home: Path) -> Iterator[None]:
    try:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = (home / "dev.lock").open("a")
    except OSError as error:
        raise InvalidInput(f"Bad setting home: {error}") from None
    with lock:
        if not try_lock(lock):
            raise Refused(
                "already_running",
                f"`duely dev` or `duely demo` is already running in {home}. "
                "Stop it, or set DUELY_HOME to another folder.",
            )
        (home / DEV_FILE).unlink(missing_ok=True)
        try:
            yield
        finally:
            (home / DEV_FILE).unlink(missing_ok=True)


def try_lock(file: IO[Any]) -> bool:
    """The lock lasts while any process has the file open, so kill -9 cannot leave it behind."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def publish(home: Path, settings: dict[str, Any]) -> None:
    """Tells other commands in this home where everything is."""
    write_private(home / DEV_FILE, json.dumps(settings, indent=2))


def write_private(path: Path, text: str) -> None:
    draft = path.with_suffix(".tmp")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    draft.replace(path)
