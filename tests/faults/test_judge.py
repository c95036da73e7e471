"""The campaign's judge and plan, which need no servers."""

from collections import Counter
from random import Random

import pytest

from bench.faults.campaign import GATEWAYS
from bench.faults.episodes import EPISODES
from bench.faults.judge import judge
from bench.faults.plan import TOTAL, Script, make_plan

OWES_CYCLE_2 = [Script("ada", "stripe", range(2, 3))]


def charge(outcome="paid", cycle=2, amount=TOTAL):
    return {"subscription": "ada", "cycle": cycle, "outcome": outcome, "amount": amount}


def order(state="paid", cycle=2, total=TOTAL):
    return {"subscription": "ada", "cycle": cycle, "state": state, "total": total}


@pytest.mark.parametrize(
    ("charges", "orders", "counts"),
    [
        ([charge("declined"), charge()], [order("cancelled"), order()], []),
        ([charge(), charge()], [order()], ["double_charges"]),
        ([charge(), charge("pending")], [order()], ["double_charges"]),
        ([charge(), charge(cycle=3)], [order(), order(cycle=3)], ["double_charges"]),
        ([], [], ["missed_cycles"]),
        ([charge("pending")], [order("awaiting_payment")], ["missed_cycles"]),
        ([charge(amount="1.00")], [], ["missed_cycles"]),
        ([charge()], [], ["charges_without_order"]),
        ([charge()], [order("awaiting_payment")], ["charges_without_order"]),
        ([charge()], [order(total="1.00")], ["charges_without_order"]),
        ([charge()], [order(), order("pending")], ["duplicate_orders"]),
        ([charge("declined")], [order()], ["missed_cycles", "orders_without_charge"]),
    ],
)
def test_the_judge_wants_one_whole_payment_and_one_order_for_each_cycle(charges, orders, counts):
    assert [finding.count for finding in judge(OWES_CYCLE_2, charges, orders)] == counts


@pytest.mark.parametrize("cycles", [1, 50, 101, 10_000])
def test_a_plan_has_the_cycles_asked_for_and_follows_its_seed(cycles):
    plan, again = (make_plan(cycles, GATEWAYS, EPISODES, Random(7)) for _ in range(2))

    assert sum(len(script.cycles) for script in plan) == cycles
    assert plan == again


def test_a_short_plan_has_every_episode():
    plan = make_plan(100, GATEWAYS, EPISODES, Random(1))

    assert {name for script in plan for name in script.episodes.values()} == EPISODES.keys()


def test_a_full_plan_has_a_thousand_faults_and_takes_the_frequent_ones_to_every_gateway():
    plan = make_plan(10_000, GATEWAYS, EPISODES, Random(1))
    played = Counter((name, s.gateway) for s in plan for name in s.episodes.values())

    assert sum(count for (name, _), count in played.items() if EPISODES[name].is_fault) >= 1000
    for name, episode in EPISODES.items():
        if episode.per_10_000 >= len(GATEWAYS):
            assert all(played[name, gateway] for gateway in episode.gateways or GATEWAYS)
