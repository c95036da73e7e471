"""The command line, run in this process: as true as a new one, and far quicker."""

import asyncio
import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from duely.cli import app
from starter import running_worker


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        return self.json["error"]


async def run_cli(stack, *arguments, stdin=b"", env=None):
    """`duely ARGUMENTS` on that stack, or on none. `stdin` is bytes, text, or data for JSON."""
    if not isinstance(stdin, bytes):
        stdin = (stdin if isinstance(stdin, str) else json.dumps(stdin)).encode()
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.dict(os.environ, (stack.environment if stack else {}) | (env or {})),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        # In a thread, because the command has an event loop of its own and this one has the worker.
        status = await asyncio.to_thread(app.main, [*map(str, arguments)], running_worker)
    return Ran(status, out.getvalue(), err.getvalue())
