"""Tables in memory, with an optional journal that survives kill -9."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Table(dict[str, Row]):
    """Only `put` and `change` reach the journal."""

    def __init__(self, name: str, changed: dict[tuple[str, str], Row]) -> None:
        self._name = name
        self._changed = changed

    def put(self, row: Row) -> Row:
        self[row["id"]] = self._changed[self._name, row["id"]] = row
        return row

    def change(self, row: Row, /, **fields: Any) -> Row:
        row.update(fields)
        return self.put(row)


class Index:
    """Finds the rows of a table by something other than their ID."""

    def __init__(self, rows: Table, entries: Table) -> None:
        self._rows, self._entries = rows, entries

    def file(self, id: str, under: str) -> None:
        self._entries.put({"id": under, "ids": [*self._ids(under), id]})

    def find(self, keys: Iterable[str]) -> list[Row]:
        return [self._rows[id] for key in dict.fromkeys(keys) for id in self._ids(key)]

    def _ids(self, key: str) -> list[str]:
        return list(self._entries.get(key, {}).get("ids", ()))


class Store:
    def __init__(self, path: Path | None) -> None:
        self._tables: dict[str, Table] = {}
        self._changed: dict[tuple[str, str], Row] = {}
        self._journal = None
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._journal = path.open("a+b")
            self._journal.seek(0)
            whole_lines, newline, _torn = self._journal.read().rpartition(b"\n")
            self._journal.truncate(len(whole_lines + newline))
            for line in whole_lines.splitlines():
                for name, row in json.loads(line):
                    self.table(name)[row["id"]] = row

    def table(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = Table(name, self._changed)
        return self._tables[name]

    def index(self, table: str, field: str) -> Index:
        return Index(self.table(table), self.table(f"{table}_by_{field}"))

    def commit(self) -> None:
        """One line holds all that a request changed, so a crash keeps all of it or none."""
        if self._journal and self._changed:
            rows = [(name, row) for (name, _), row in self._changed.items()]
            self._journal.write(json.dumps(rows).encode() + b"\n")
            self._journal.flush()
        self._changed.clear()

    def close(self) -> None:
        if self._journal:
            self._journal.close()
