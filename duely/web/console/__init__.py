"""The staff console. It reads the ledger, and needs neither JavaScript nor a worker to be read."""

from fastapi import APIRouter

from duely.web.console import actions, alerts, lists, reports, signing_in, subscription

router = APIRouter(include_in_schema=False)
for part in (signing_in, lists, subscription, actions, alerts, reports):
    router.include_router(part.router)
