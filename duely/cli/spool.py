"""JSON with one list that is too long to hold in memory."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from pydantic import BaseModel
from pydantic_core import to_json


class Spool:
    """The list waits in a file, so that a failure half-way prints nothing but its error."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._before = file, ""

    def add(self, item: object) -> None:
        self._file.write(self._before + to_json(item).decode())
        self._before = ",\n"

    def emit_as(self, field: str, of: BaseModel) -> None:
        others = of.model_dump_json(exclude={field}).removesuffix("}")
        sys.stdout.write(f'{others},"{field}":[')
        self._file.seek(0)
        shutil.copyfileobj(self._file, sys.stdout)
        print("]}", flush=True)


@contextmanager
def spooling() -> Iterator[Spool]:
    with TemporaryFile("w+", encoding="utf-8") as file:
        yield Spool(file)
