"""Finds `starter.py`, which a wheel keeps out of site-packages, and runs it."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent
    shipped = package / "_app"
    sys.path.insert(0, str(shipped if shipped.is_dir() else package.parent))
    import_module("starter").main()


if __name__ == "__main__":
    main()
