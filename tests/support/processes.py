"""The `duely` command as a process of its own."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psutil

from tests.support.servers import BIN, eventually

ROOT = Path(__file__).parents[2]


@dataclass
class Running:
    process: asyncio.subprocess.Process
    log: Path
    ready: dict
    """Its first line of output."""

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    async def stop(self, signal):
        """Signals its whole group, as a terminal does, and gives the exit status."""
        os.killpg(self.process.pid, signal)
        return await self.process.wait()


@asynccontextmanager
async def running(folder, *arguments, env=None, program=(BIN / "duely",)):
    log = folder / f"{uuid4().hex}.log"
    with log.open("wb") as stderr:
        process = await asyncio.create_subprocess_exec(
            *program,
            *arguments,
            "--json",
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            limit=2**24,
        )
    try:
        line = await process.stdout.readline()
        assert b'"ready"' in line[:10], (line, log.read_text())
        yield Running(process, log, json.loads(line))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def all_end(processes):
    async def none_is_left():
        return not any(map(is_alive, processes))

    await eventually(none_is_left, seconds=10)
