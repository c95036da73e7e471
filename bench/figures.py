"""What the benchmarks' command lines share: `--json`, and printing what was measured."""

import argparse
import json
from collections.abc import Iterator, Mapping
from typing import Any


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    return parser


def print_figures(figures: Mapping[str, Any], *, as_json: bool) -> None:
    print(json.dumps(figures) if as_json else "\n".join(_lines(figures)))


def _lines(figures: Mapping[str, Any]) -> Iterator[str]:
    """One for each figure or row of figures. A mapping of rows is printed as its rows."""
    for name, value in figures.items():
        if not isinstance(value, Mapping):
            yield f"{name.replace('_', ' '):40} {value}"
        elif any(isinstance(each, Mapping) for each in value.values()):
            yield from _lines(value)
        else:
            cells = (f"{label.replace('_', ' ')}: {each:<8}" for label, each in value.items())
            yield f"{name:40} {' '.join(cells)}".rstrip()
