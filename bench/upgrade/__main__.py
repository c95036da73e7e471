"""python -m bench.upgrade --lives N --seed S [--database URL]. It needs the git history."""

import asyncio
import sys
from tempfile import TemporaryDirectory

from bench.figures import parser_for, print_figures
from bench.upgrade.proof import RELEASE, prove, release_is_at_hand


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--lives", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", metavar="URL", help="an empty one; by default, SQLite")
    options = parser.parse_args()
    if not release_is_at_hand():
        parser.error(f"this checkout does not have commit {RELEASE}")
    with TemporaryDirectory() as folder:
        url = options.database or f"sqlite:///{folder}/ledger.db"
        figures = asyncio.run(prove(url, options.lives, options.seed))
    print_figures(figures, as_json=options.json)
    return int(bool(figures["unexplained"]))


if __name__ == "__main__":
    sys.exit(main())
