"""What `verify` found, as a person reads it."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from duely.cli.output import counted, shortened_table
from duely.operations.audit.differences import Difference
from duely.operations.audit.verify import Report


def describe_findings(report: Report) -> RenderableType:
    subscriptions = counted(report.subscriptions, "subscription")
    lines = [f"Checked {subscriptions} and {counted(report.attempts_checked, 'attempt')}."]
    lines += [
        f"{name} could not be asked about {counted(count, 'attempt')}."
        for name, count in report.attempts_unchecked.items()
    ]
    if not (found := report.differences):
        return "\n".join([*lines, "Everything agrees."])
    return Group(describe_differences(found), "", *lines, f"{counted(len(found), 'difference')}.")


def describe_differences(differences: Sequence[Difference]) -> RenderableType:
    rows = [
        (
            each.subscription,
            each.message,
            each.fix.words if each.fix else "Nothing: it takes a person",
        )
        for each in differences
    ]
    return shortened_table(["Subscription", "Difference", "What repair does"], rows)
