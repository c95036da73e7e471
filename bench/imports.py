"""How fast a WooCommerce export is checked and stored, and its subscriptions activated.

`duely import` runs as its own process, on a tenth of the rows and then on all of them.
The rows share 300 prices.
Activation checks each token with the sandbox. Workers start afterwards, and are timed apart.
"""

import csv
import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import uvloop

from bench.figures import parser_for, print_figures
from bench.processes import until
from bench.stack import Stack, open_stack
from bench.timing import Ran, run_duely
from duely.ledger import imports
from duely.operations.imports.activate import activate
from duely.operations.imports.handover import Choices


def export_row(id: int, now: datetime) -> dict[str, object]:
    quantity = 1 + id % 3
    net = (2000 + 100 * (id % 100)) * quantity
    tax = (net * 825 + 5000) // 10_000
    address = {"first_name": "Ada", "last_name": f"Example {id}", "address_1": f"{id} Example Lane"}
    address |= {"city": "Sampleton", "state": "CA", "postcode": "94000", "country": "US"}
    return {
        "subscription_id": id,
        "subscription_status": "wc-active",
        "customer_id": id,
        "start_date": f"{now - timedelta(days=400):%F %T}",
        "trial_end_date": 0,
        "next_payment_date": f"{now + timedelta(days=4 + id % 26):%F %T}",
        "end_date": 0,
        "billing_period": "month",
        "billing_interval": 1,
        "order_shipping": "4.99",
        "order_shipping_tax": "0.41",
        "order_total": f"{(net + tax + 540) / 100:.2f}",
        "order_currency": "USD",
        "payment_method": "stripe",
        "payment_method_post_meta": f"_stripe_customer_id:cus_{id}|_stripe_source_id:pm_card_visa",
        "shipping_method": "method_id:flat_rate|method_title:Flat rate|total:4.99",
        "billing_email": f"ada{id}@example.com",
        "order_items": f"product_id:52|name:Coffee|quantity:{quantity}|total:{net / 100:.2f}"
        f"|meta:|tax:{tax / 100:.2f}",
        "order_notes": ";".join(
            ["Payment received.", "Status changed from On hold to Active."] * 6
        ),
    } | {
        f"{kind}_{name}": text for kind in ("billing", "shipping") for name, text in address.items()
    }


def write_export(path: Path, ids: range) -> None:
    now = datetime.now(UTC)
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, export_row(0, now))
        writer.writeheader()
        writer.writerows(export_row(id, now) for id in ids)


async def time_import(stack: Stack, ids: range) -> Ran:
    write_export(path := stack.folder / "export.csv", ids)
    ran = await run_duely(stack, "import", str(path), "--json")
    if json.loads(ran.printed)["imported"] != len(ids):
        raise RuntimeError(f"not every row was imported: {ran.printed[:500]}")
    return ran


async def time_activation(stack: Stack, count: int) -> dict[str, float]:
    def cpu_seconds() -> dict[str, float]:
        servers = {name: server.cpu_seconds() for name, server in stack.servers.items()}
        return servers | {"activate": time.process_time()}

    services = stack.services
    dormant = await imports.count(services.ledger, dormant=True)
    choices = Choices(old_system_stopped=True)
    started, cpu = time.perf_counter(), cpu_seconds()
    report = await activate(services, choices, limit=count, wait_seconds=0)
    starting = time.perf_counter() - started
    cpu_ms = {
        f"{name}_cpu_ms_per_start": round(1000 * (used - cpu[name]) / count, 1)
        for name, used in cpu_seconds().items()
    }
    if report.waiting != count:
        raise RuntimeError(f"{report.waiting} of {count} were started: {report.left_out[:3]}")

    async def all_are_active() -> bool:
        return await imports.count(services.ledger, dormant=True) == dormant - count

    await stack.start_worker()
    started = time.perf_counter()
    await until(all_are_active, seconds=60 + count, every=1)
    return cpu_ms | {
        "workflows_started_per_second": round(count / starting),
        "applied_by_one_worker_per_second": round(count / (time.perf_counter() - started)),
    }


async def measure(rows: int, activations: int) -> dict[str, float]:
    tenth = rows // 10
    async with open_stack() as stack:
        start_up = (await time_import(stack, range(1, 2))).cpu_seconds
        small = await time_import(stack, range(2, 2 + tenth))
        large = await time_import(stack, range(2 + tenth, 2 + tenth + rows))
        # Past the start-up that one row costs, 10 is linear.
        growth = (large.cpu_seconds - start_up) / (small.cpu_seconds - start_up)
        return {
            "rows": rows,
            "import_seconds": round(large.seconds, 1),
            "import_cpu_seconds": round(large.cpu_seconds, 1),
            "peak_mb": round(large.peak_mb),
            "peak_mb_at_a_tenth": round(small.peak_mb),
            "cpu_against_a_tenth": round(growth, 1),
        } | await time_activation(stack, min(activations, rows))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--activations", type=int, default=2000)
    options = parser.parse_args()
    figures = uvloop.run(measure(options.rows, options.activations))
    print_figures(figures, as_json=options.json)


if __name__ == "__main__":
    main()
