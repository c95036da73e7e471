"""Sorts Stripe's error and decline codes."""

from duely.billing.answers import DeclineClass, Declined
from duely.gateways.declines import (
    advised,
    classes,
    decline,
    looked_up,
    misconfigured,
    never_again,
    turned_away,
)
from duely.gateways.replies import Json, Reply
from duely.gateways.stripe.objects import details_of, latest_charge

# These say only that a payment failed, and leave the cause to a `decline_code`.
_VAGUE = "card_declined payment_method_provider_decline payment_intent_payment_attempt_failed"
_CLASSES = classes(
    action_required="""
        authentication_required authentication_not_handled payment_intent_action_required
        payment_intent_authentication_failure
    """,
    soft=f"""
        {_VAGUE} generic_decline do_not_honor insufficient_funds try_again_later processing_error
        issuer_not_available reenter_transaction approve_with_id call_issuer no_action_taken
        card_velocity_exceeded withdrawal_count_limit_exceeded invalid_amount duplicate_transaction
        card_decline_rate_limit_exceeded incorrect_address incorrect_zip incorrect_postal_code
        transaction_not_approved rule low_probability_of_authorization generic_could_not_process
        refer_to_customer bank_account_declined charge_exceeds_source_limit
        payment_method_customer_decline payment_method_not_available
        payment_method_provider_timeout payment_intent_payment_attempt_expired
    """,
    hard="""
        expired_card lost_card stolen_card pickup_card restricted_card fraudulent
        merchant_blacklist highest_risk_level invalid_account new_account_information_available
        incorrect_number invalid_number incorrect_cvc invalid_cvc invalid_expiry_month
        invalid_expiry_year card_not_supported currency_not_supported not_permitted
        transaction_not_allowed service_not_allowed security_violation do_not_try_again
        account_closed no_account invalid_account_number bank_account_restricted
        bank_account_unusable bank_ownership_changed branch_does_not_exist
        incorrect_account_holder_name recipient_deceased debit_disputed expired_payment_method
    """,
    revoked="""
        revocation_of_authorization revocation_of_all_authorizations stop_payment_order
        authorization_revoked debit_not_authorized invalid_billing_agreement invalid_authorization
        payment_intent_mandate_invalid india_recurring_payment_mandate_canceled
    """,
    config="""
        api_key_expired secret_key_required account_invalid capability_not_active
        testmode_decline livemode_mismatch testmode_charges_only payment_method_unactivated
        amount_too_small amount_too_large resource_missing parameter_missing parameter_unknown
        parameter_invalid_empty parameter_invalid_integer parameters_exclusive
    """,
)


def from_reply(reply: Reply) -> Declined:
    """For a definite refusal of a request, which may or may not have been run as a charge."""
    error, code = reply.body, _code_of(reply.body)
    if reply.denied:
        return misconfigured(error.get("code") or f"http_{reply.status}", reply.message)
    if reply.status == 402 or error.get("charge") or code in _CLASSES:
        return _from_error(error)
    return turned_away(code, reply.message)


def from_intent(intent: Json) -> Declined | None:
    """Why the intent's last confirmation failed, if one did."""
    if intent["status"] == "requires_action":
        return Declined(decline=decline(DeclineClass.ACTION_REQUIRED, "authentication_required"))
    if error := intent.get("last_payment_error"):
        return _from_error(error)
    # Cancelling clears the error, but the failed charge still has it.
    charge = latest_charge(intent)
    if charge.get("status") != "failed":
        return None
    outcome = charge.get("outcome") or {}
    return _from_error(
        outcome
        | {
            "charge": charge.get("id"),
            "code": charge.get("failure_code"),
            "decline_code": outcome.get("reason"),
            "message": charge.get("failure_message"),
            "payment_method": charge.get("payment_method_details"),
        }
    )


def _from_error(error: Json) -> Declined:
    """`error` is an API error, or an intent's `last_payment_error`."""
    refusal = looked_up(_CLASSES, _code_of(error))
    if error.get("advice_code") == "do_not_try_again":
        refusal = never_again(refusal)
    elif error.get("advice_code") == "confirm_card_data" and refusal.decline_class == "soft":
        refusal = decline(DeclineClass.HARD, refusal.code)
    refusal = advised(
        refusal,
        brand=details_of(error.get("payment_method") or {}).get("brand"),
        advice_code=error.get("network_advice_code"),
        issuer_code=error.get("network_decline_code"),
    )
    return Declined(decline=refusal, charge_id=error.get("charge"), message=error.get("message"))


def _code_of(error: Json) -> str:
    """The code that says most."""
    codes = [code for code in (error.get("decline_code"), error.get("code")) if code]
    telling = [code for code in codes if code in _CLASSES and code not in _VAGUE.split()]
    return str([*telling, *codes, error.get("type") or "declined"][0])
