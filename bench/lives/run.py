"""Many lives, in batches that can go to any core."""

from collections import Counter
from dataclasses import dataclass, field

from bench.lives import pairs
from bench.lives.life import live, replay
from bench.lives.shrink import kind_of, shrunk, written


@dataclass
class Tally:
    lives: int = 0
    events: int = 0
    violations: Counter[str] = field(default_factory=Counter)
    """By kind."""
    first_seeds: dict[str, str] = field(default_factory=dict)
    meetings: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.lives += other.lives
        self.events += other.events
        self.violations += other.violations
        self.first_seeds = other.first_seeds | self.first_seeds
        self.meetings += other.meetings


def run_lives(seed: int, numbers: range) -> Tally:
    """A life depends on the seed and its number alone."""
    tally, features = Tally(), []
    for number in numbers:
        life, violation = live(f"{seed}/{number}")
        tally.lives += 1
        tally.events += life.player.events
        if violation:
            tally.violations[kind_of(violation)] += 1
            tally.first_seeds.setdefault(kind_of(violation), f"{seed}/{number}")
        else:
            features.append(pairs.features_of(life))
    tally.meetings = pairs.meetings(features)
    return tally


def explained(seed: str) -> str:
    story, violation = shrunk(live(seed)[0].story, replay)
    return f"# Life {seed}. {violation}\n{written(story)}"
