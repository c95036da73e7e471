"""A shadow run as a person reads it."""

from collections.abc import Iterator

from rich.console import RenderableType, group

from duely.cli import output
from duely.operations.imports.shadow import ShadowReport


@group()
def describe_shadow(report: ShadowReport) -> Iterator[RenderableType]:
    if report.differences:
        rows = [
            (
                each.subscription,
                ", ".join(each.differs).replace("_", " "),
                each.old_system and f"{each.old_system} ({each.old_system.bill})",
                each.duely and str(each.duely),
            )
            for each in report.differences
        ]
        yield output.shortened_table(["Subscription", "Differs", "Old system", "Duely"], rows)
    renewals = output.counted(report.compared, "renewal")
    yield f"Compared {renewals}: {report.agreed:,} agreed, {len(report.differences):,} differed."
    if report.not_renewed_yet:
        yield f"Not renewed yet: {report.not_renewed_yet:,} of {report.subscriptions:,} dormant."
    if report.unchecked:
        yield f"Not found in the old system: {len(report.unchecked):,}, which --json lists."
    if not report.subscriptions:
        yield "No subscription is dormant."
