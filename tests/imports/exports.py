"""Other systems' exports, and short ways to read them."""

import csv
import io
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from duely.billing.forecast import forecast
from duely.billing.orders import opening
from duely.billing.policy import Policy
from duely.billing.subscriptions import imported
from duely.billing.unit_of_work import Context
from duely.imports.files import FileOptions, read_file
from duely.operations.imports.activate import activate
from duely.operations.imports.handover import Choices
from duely.operations.imports.import_subscriptions import (
    ImportOptions,
    import_file,
    import_from_api,
)
from tests.support.stack import Stack, Story

NOW = datetime(2027, 1, 10, tzinfo=UTC)
CONTEXT = Context(Policy(), minimum=lambda *_: 1, check_chargeable=lambda *_: None)

_ids = count(1000)


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).replace(microsecond=0)


def woo_row(**changes):
    """Two coffees, shipping and 8.25% tax: 48.70 USD a month. None leaves a column out."""
    id = changes.get("subscription_id") or str(next(_ids))
    row = {
        "subscription_id": id,
        "subscription_status": "wc-active",
        "customer_id": id,
        "start_date": "2026-10-23 03:14:00",
        "trial_end_date": "0",
        "next_payment_date": "2027-02-03 03:14:00",
        "end_date": "0",
        "billing_period": "month",
        "billing_interval": "1",
        "order_shipping": "4.99",
        "order_shipping_tax": "0.41",
        "order_total": "48.70",
        "order_currency": "USD",
        "payment_method": "stripe",
        "payment_method_post_meta": "_stripe_customer_id:cus_1|_stripe_source_id:pm_card_visa",
        "requires_manual_renewal": "false",
        "shipping_method": "method_id:flat_rate:1|method_title:Flat rate|total:4.99",
        "billing_first_name": "Zoë",
        "billing_last_name": "Example",
        "billing_email": f"shopper{id}@example.com",
        "billing_address_1": "10 Example Lane",
        "billing_postcode": "01067",
        "billing_country": "US",
        "order_items": "product_id:52|name:Coffee|quantity:2|total:40.00|meta:|tax:3.30",
        "fee_items": "",
    } | changes
    return {
        column: f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else value
        for column, value in row.items()
        if value is not None
    }


def as_csv(*rows, delimiter=","):
    text = io.StringIO()
    columns = list({column: None for row in rows for column in row})
    writer = csv.DictWriter(text, columns, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def written(folder, content, name="export.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def entries_of(path, **options):
    return list(read_file(path, FileOptions(**options), NOW).entries)


def read_row(folder, row, **options):
    [entry] = entries_of(written(folder, as_csv(row)), **options)
    return entry


def bill_of(record):
    return opening.next_bill(imported.enrol(record, CONTEXT, NOW))


def forecast_of(record, count):
    """Its first payments, had it been activated."""
    subscription = imported.enrol(record, CONTEXT, NOW).subscription
    active = subscription.model_copy(update={"dormant": False})
    return list(islice(forecast(active, CONTEXT, NOW).payments(), count))


def said(entry):
    return " ".join(warning.message for warning in entry.warnings)


@dataclass
class Moving:
    stack: Stack
    folder: Path

    async def import_rows(self, *rows, **options):
        return await self.import_path(written(self.folder, as_csv(*rows)), **options)

    async def import_path(self, path, **options):
        return await import_file(self.stack.services, path, FileOptions(), ImportOptions(**options))

    async def import_from(self, source, **options):
        return await import_from_api(self.stack.services, source, {}, ImportOptions(**options))

    async def imported(self, **changes):
        row = woo_row(**{"next_payment_date": in_days(10)} | changes)
        assert (await self.import_rows(row)).refused == []
        return self.story(f"wc_{row['subscription_id']}")

    def story(self, id):
        return Story(self.stack, {"id": id})

    async def activate(self, *stories, **choices):
        ids = [story.id for story in stories]
        return await activate(self.stack.services, Choices(**choices), ids=ids)

    async def verdict(self, story, **choices):
        """The code for which it is left out, or "activated"."""
        report = await self.activate(story, **choices)
        assert report.activated + len(report.left_out) == 1
        return report.left_out[0].code if report.left_out else "activated"
