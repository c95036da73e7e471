"""Sorts Stripe's error and decline codes."""

from duely.billing.answers import Decline, DeclineClass
from duely.gateways.declines import advised, classes, decline, never_again
from duely.gateways.replies import Json
from duely.gateways.stripe.objects import details_of, latest_charge

# Any other code is soft from an issuer, and config from Stripe's own checks.
_CLASSES = classes(
    action_required="authentication_required authentication_not_handled",
    soft="insufficient_funds processing_error card_decline_rate_limit_exceeded",
    hard="""
        expired_card lost_card stolen_card pickup_card restricted_card fraudulent
        merchant_blacklist highest_risk_level invalid_account new_account_information_available
        incorrect_number invalid_number incorrect_cvc invalid_cvc invalid_expiry_month
        invalid_expiry_year card_not_supported currency_not_supported not_permitted
        transaction_not_allowed service_not_allowed security_violation do_not_try_again
        account_closed no_account invalid_account_number bank_account_restricted
        bank_account_unusable bank_ownership_changed branch_does_not_exist
        incorrect_account_holder_name recipient_deceased debit_disputed
    """,
    revoked="""
        revocation_of_authorization revocation_of_all_authorizations stop_payment_order
        authorization_revoked debit_not_authorized invalid_billing_agreement invalid_authorization
        payment_intent_mandate_invalid india_recurring_payment_mandate_canceled
    """,
    config="""
        api_key_expired testmode_decline livemode_mismatch testmode_charges_only
        payment_method_unactivated amount_too_small amount_too_large resource_missing
    """,
)


def from_error(error: Json, otherwise: DeclineClass = DeclineClass.SOFT) -> Decline:
    """`error` is an API error, or an intent's `last_payment_error`."""
    codes = [code for code in (error.get("decline_code"), error.get("code")) if code]
    code = next((code for code in codes if code in _CLASSES), None)
    refusal = decline(
        _CLASSES[code] if code else otherwise,
        code or next(iter(codes), error.get("type") or "declined"),
    )
    if error.get("advice_code") == "do_not_try_again":
        refusal = never_again(refusal)
    elif error.get("advice_code") == "confirm_card_data" and refusal.decline_class == "soft":
        refusal = refusal.model_copy(update={"decline_class": DeclineClass.HARD})
    return advised(
        refusal,
        brand=details_of(error.get("payment_method") or {}).get("brand"),
        advice_code=error.get("network_advice_code"),
        issuer_code=error.get("network_decline_code"),
    )


def from_intent(intent: Json) -> Decline | None:
    """Why the intent's last confirmation failed, if one did."""
    if intent["status"] == "requires_action":
        return decline(DeclineClass.ACTION_REQUIRED, "authentication_required")
    if error := intent.get("last_payment_error"):
        return from_error(error)
    # Cancelling clears the error, but the failed charge still has it.
    charge = latest_charge(intent)
    if charge.get("status") != "failed":
        return None
    outcome = charge.get("outcome") or {}
    return from_error(
        outcome
        | {
            "code": charge.get("failure_code"),
            "decline_code": outcome.get("reason"),
            "payment_method": charge.get("payment_method_details"),
        }
    )
