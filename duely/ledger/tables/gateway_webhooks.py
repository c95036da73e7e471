"""Some gateways' news names only the payment or page that was prepared."""

from sqlalchemy import Index

from duely.ledger.engine import partial
from duely.ledger.tables.subscriptions import attempts

Index("attempts_by_handle", attempts.c.handle, **partial("handle IS NOT NULL"))
