"""The form that activates an import, and how a refusal points at its choices."""

from duely.billing.commands import Activate
from duely.billing.errors import DuelyError
from duely.billing.subscriptions.imported import Choice
from duely.web.console.buttons import Button, Input
from duely.web.console.promises import Promises

_OLD_SYSTEM = {"ask": "Check that it has stopped", "stop": "Stop it", "stopped": "It has stopped"}
_DUE_SOON = {"": "Do not activate", "true": "Activate all the same"}
_PAST_DUE = {"": "Do not activate", "charge": "Charge now", "skip": "Wait for the next"}

HOW_TO_CHOOSE: dict[Choice, str] = {
    "old_system_stopped": f'choose "{_OLD_SYSTEM["stopped"]}"',
    "stop_old_system": f'choose "{_OLD_SYSTEM["stop"]}"',
    "include_due_soon": f'choose "{_DUE_SOON["true"]}"',
    "past_due": f'choose "{_PAST_DUE["charge"]}" or "{_PAST_DUE["skip"]}"',
}


def activation_button(promises: Promises) -> Button:
    return Button(
        "Activate",
        f"/subscriptions/{promises.projection.subscription.id}/activate",
        explains="Duely takes over the billing. If the old system goes on too, the customer pays "
        "twice.",
        inputs=(
            Input("old_system", "The old system", choices=_OLD_SYSTEM),
            Input("include_due_soon", "If it is due in a day", required=False, choices=_DUE_SOON),
            Input("past_due", "If its date has passed", required=False, choices=_PAST_DUE),
        ),
        tone="primary",
        follows=_follows(promises),
    )


def _follows(promises: Promises) -> tuple[str, ...]:
    """By the import's dates, which move on if the old system has been paid since."""
    try:
        charging, waiting = (
            promises.of(Activate(old_system_stopped=True, include_due_soon=True, past_due=choice))
            for choice in ("charge", "skip")
        )
    except DuelyError:
        return ()
    if charging.follows == waiting.follows:
        return charging.follows
    return (
        f'With "{_PAST_DUE["charge"]}": {" ".join(charging.follows)}',
        f'With "{_PAST_DUE["skip"]}": {" ".join(waiting.follows)}',
    )
