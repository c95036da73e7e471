"""Outgoing webhooks."""

import base64
import secrets
from typing import Annotated

import typer

from duely.cli import output, shell
from duely.cli.options import Panel

app = typer.Typer(
    name="webhooks", help="Watch and resend outgoing webhooks.", rich_help_panel=Panel.SET_UP
)

EndpointName = Annotated[str, typer.Argument(help="Its name in the settings.")]


@app.command()
def secret() -> None:
    """Print a new signing secret for an endpoint's settings."""
    from duely.settings.webhooks import SECRET_PREFIX

    made = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    output.emit({"secret": made}, made)


@app.command("list")
def list_() -> None:
    """List the endpoints, and what each has yet to take."""
    from duely.operations.notifications.webhook_queue import list_endpoints

    found = shell.run(list_endpoints)
    rows = (
        (e.name, e.host, e.undelivered, e.oldest_at and f"{e.oldest_at:%F %H:%M}", e.last_error)
        for e in found
    )
    headings = ["Endpoint", "Host", ">Undelivered", "Oldest (UTC)", "Last error"]
    nothing = "No endpoint is set. Add one under [webhooks.endpoints.NAME] in duely.toml."
    output.emit(found, output.table(headings, rows) if found else nothing)


@app.command()
def retry(endpoint: EndpointName) -> None:
    """Send now all that an endpoint has not taken, and clear its alert."""
    from duely.operations.notifications import webhook_queue

    done = shell.run(lambda services: webhook_queue.retry(services, endpoint))
    output.emit(done, f"Queued for {endpoint}: {done.queued}")


@app.command()
def replay(
    endpoint: EndpointName,
    event: Annotated[str | None, typer.Option(help="One event's ID.")] = None,
    subscription: Annotated[str | None, typer.Option(help="One subscription's ID.")] = None,
    since: Annotated[str | None, typer.Option(help="Such as 2027-01-31T09:00:00Z.")] = None,
    until: Annotated[str | None, typer.Option(help="Up to this time, which is left out.")] = None,
) -> None:
    """Send past events again, whether or not they were taken before."""
    from duely.billing.errors import checked
    from duely.operations.notifications import webhook_queue

    given = {"event": event, "subscription": subscription, "since": since, "until": until}
    which = checked(webhook_queue.Replay, given)
    done = shell.run(lambda services: webhook_queue.replay(services, endpoint, which))
    output.emit(done, f"Queued for {endpoint}: {done.queued}")
