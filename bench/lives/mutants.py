"""python -m bench.lives.mutants --mutants N --seed S: how many planted faults the laws catch."""

import os
import resource
import signal
import sys
from collections import Counter
from functools import partial
from multiprocessing import get_context
from random import Random

from bench.figures import parser_for, print_figures
from bench.lives.mutation import Mutant, mutants, plant

_LONGEST_LIFE_SECONDS, _MOST_MEMORY = 20, 2**31


def caught_by(lives: int, mutant: Mutant) -> str | None:
    """Needs a fresh process."""
    plant(mutant)
    from bench.lives.life import live

    # A fault can make a loop endless.
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    signal.signal(signal.SIGALRM, _too_long)
    for number in range(lives):
        signal.alarm(_LONGEST_LIFE_SECONDS)
        if violation := live(f"mutants/{number}")[1]:
            return f"law {violation.law}" if violation.law else "a crash, or the promise"
    return None


def _too_long(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--mutants", type=int, default=100)
    parser.add_argument("--lives", type=int, default=5000, help="the most for each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    possible = list(mutants())
    chosen = Random(options.seed).sample(possible, min(options.mutants, len(possible)))

    caught: Counter[str] = Counter()
    with get_context("spawn").Pool(options.cores, maxtasksperchild=1) as pool:
        verdicts = pool.imap(partial(caught_by, options.lives), chosen)
        for number, (mutant, verdict) in enumerate(zip(chosen, verdicts, strict=True), 1):
            caught.update([verdict] if verdict else [])
            print(
                f"{number} of {len(chosen)}, {verdict or 'NOT CAUGHT'}: {mutant}", file=sys.stderr
            )
    figures = {"possible": len(possible), "planted": len(chosen), "caught": caught.total()}
    print_figures(figures | dict(sorted(caught.items())), as_json=options.json)


if __name__ == "__main__":
    main()
