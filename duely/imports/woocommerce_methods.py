"""Where each gateway's WooCommerce plugin keeps a subscription's token."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from duely.billing.errors import InvalidInput
from duely.billing.payments.methods import MANUAL, Rail
from duely.imports.entries import BadRow, Entry, quoted
from duely.imports.spelling import identifier


@dataclass(frozen=True)
class Plugin:
    gateway: str
    token_keys: tuple[str, ...] = ()
    customer_keys: tuple[str, ...] = ()
    """Of each, the first that has a value counts."""
    rail: Rail = "card"
    mandate_key: str | None = None

    def token_in(self, meta: Mapping[str, str]) -> str | None:
        return next((meta[key] for key in self.token_keys if meta.get(key)), None)


Plugins = Mapping[str, Plugin]
"""By the shop's name for the payment method."""


def _skyverge(method: str, gateway: str, rail: Rail = "card") -> tuple[str, Plugin]:
    """These plugins share a framework, which names its keys after the method."""
    keys = (f"_wc_{method}_payment_token",), (f"_wc_{method}_customer_id",)
    return method, Plugin(gateway, *keys, rail)


_STRIPE = Plugin(
    "stripe",
    ("_stripe_source_id", "_stripe_card_id"),
    ("_stripe_customer_id",),
    mandate_key="_stripe_mandate_id",
)
_WOOPAYMENTS = Plugin("woopayments", ("_payment_method_id",), _STRIPE.customer_keys)
# Stripe's plugin and WooPayments both end a method's name with Stripe's own word for it.
_STRIPES_RAILS: dict[str, Rail] = {
    "(_card)?": "card",
    "_(sepa|sepa_debit|ideal|bancontact|sofort)": "sepa",
    "_us_bank_account": "ach",
    "_bacs_debit": "bacs",
    "_au_becs_debit": "becs",
    "_nz_bank_account": "becs_nz",
    "_acss_debit": "acss",
    "_(link|cashapp|amazon_pay|klarna)": "wallet",
}
_ADYEN = Plugin("adyen", ("_adn_recurringDetailReference",), ("_adn_shopper_reference",))
_MOLLIE = Plugin("mollie", ("_mollie_mandate_id",), ("_mollie_customer_id",))
_PAYPAL = Plugin(
    "paypal",
    ("payment_token_id", "_paypal_subscription_id"),
    ("_ppcp_target_customer_id", "ppcp_customer_id"),
    "wallet",
)

# A pattern for the method's name; the first that fits counts.
_PLUGINS = [
    ("|manual|bacs|cheque|cod", Plugin(MANUAL)),
    *(
        (name + ending, replace(plugin, rail=rail))
        for name, plugin in (("stripe", _STRIPE), ("woocommerce_payments", _WOOPAYMENTS))
        for ending, rail in _STRIPES_RAILS.items()
    ),
    ("woosa_adyen_(sepa.*|ideal|sofort)", replace(_ADYEN, rail="sepa")),
    ("woosa_adyen_paypal", replace(_ADYEN, rail="wallet")),
    ("woosa_adyen_.+", _ADYEN),
    ("mollie_wc_gateway_(creditcard|applepay|googlepay)", _MOLLIE),
    ("mollie_wc_gateway_paypal", replace(_MOLLIE, rail="wallet")),
    # A first payment by iDEAL, Bancontact and the like leaves a direct debit mandate.
    ("mollie_wc_gateway_.+", replace(_MOLLIE, rail="sepa")),
    ("ppcp-credit-card-gateway", replace(_PAYPAL, rail="card")),
    ("ppcp-.+|paypal|ppec_paypal", _PAYPAL),
    _skyverge("braintree_credit_card", "braintree"),
    _skyverge("braintree_paypal", "braintree", "wallet"),
    _skyverge("authorize_net_cim_credit_card", "authorizenet"),
    _skyverge("authorize_net_cim_echeck", "authorizenet", "ach"),
    _skyverge("cybersource_credit_card", "cybersource"),
]
_PAID_BY = {"bacs": "transfer", "cheque": "cheque", "cod": "cash_on_delivery"}
_BILLED_ELSEWHERE = {
    "_wcpay_subscription_id": "Stripe Billing, through WooPayments,",
    "ppcp_subscription": "PayPal",
}
_TOKEN_KEYS = {key for _, plugin in _PLUGINS for key in plugin.token_keys}
_OVERRIDE = re.compile(r"([^=]+)=([^:]+)(?::([^:]+)(?::([^:]+))?)?")


def read_override(option: str) -> tuple[str, Plugin]:
    if not (found := _OVERRIDE.fullmatch(option)) or (found[2] == MANUAL) == bool(found[3]):
        raise InvalidInput("--method: write NAME=manual or NAME=GATEWAY:TOKEN_KEY[:CUSTOMER_KEY]")
    token_keys, customer_keys = ((key,) if key else () for key in (found[3], found[4]))
    return found[1].lower(), Plugin(found[2], token_keys, customer_keys)


def plugin_of(name: str, overrides: Plugins) -> Plugin | None:
    return overrides.get(name) or next((p for n, p in _PLUGINS if re.fullmatch(n, name)), None)


def keys_of(name: str, overrides: Plugins) -> set[str]:
    """The meta data in which this method, or an earlier one, keeps a token or a customer."""
    plugins = (*(plugin for _, plugin in _PLUGINS), overrides.get(name))
    return {key for each in plugins if each for key in each.token_keys + each.customer_keys}


def method_of(
    entry: Entry,
    name: str,
    meta: Mapping[str, str],
    overrides: Plugins,
    *,
    by_hand: bool,
    has_ended: bool,
) -> dict[str, Any]:
    """No row loses its token, or turns manual, without a warning or a refusal."""
    for key, biller in _BILLED_ELSEWHERE.items():
        if meta.get(key) and not has_ended:
            message = f"{biller} bills this by its own schedule ({key}), so it cannot be moved"
            raise BadRow("payment_method", message)
    plugin = plugin_of(name, overrides)
    if plugin is None and not (by_hand or has_ended):
        raise BadRow(
            "payment_method",
            f"{quoted(name)} is no payment method that Duely knows. Say what it is with "
            "--method NAME=GATEWAY:TOKEN_KEY[:CUSTOMER_KEY] or --method NAME=manual",
        )
    if plugin is None or by_hand or plugin.gateway == MANUAL:
        unused = sorted(key for key in _TOKEN_KEYS if meta.get(key))
        if unused or not (plugin and name and plugin.gateway == MANUAL and name not in overrides):
            tokens = f", and the token in {unused[0]} is not used" if unused else ""
            entry.warn("payment_method", f"{quoted(name)} is imported as paid by hand{tokens}")
        return {"gateway": MANUAL, "by": _PAID_BY.get(name)}

    token, customer = _first(meta, plugin.token_keys), _first(meta, plugin.customer_keys)
    if not has_ended:
        _require_chargeable(entry, plugin, meta, token, customer)
    return {
        "gateway": plugin.gateway,
        "customer": customer,
        "token": token,
        "rail": plugin.rail,
        # A mandate belongs to one method, which the customer's default may not be.
        "mandate": (meta.get(plugin.mandate_key) or None) if token and plugin.mandate_key else None,
    }


def _first(meta: Mapping[str, str], keys: tuple[str, ...]) -> str | None:
    return next((identifier("payment_method.token", meta[k]) for k in keys if meta.get(k)), None)


def _require_chargeable(
    entry: Entry, plugin: Plugin, meta: Mapping[str, str], token: str | None, customer: str | None
) -> None:
    for value, keys in ((token, plugin.token_keys), (customer, plugin.customer_keys)):
        if keys and not value:
            strangers = meta.keys() - {*plugin.token_keys, *plugin.customer_keys}
            for misspelt in get_close_matches(keys[0], strangers, n=1, cutoff=0.93):
                raise BadRow("payment_method.token", f"{quoted(misspelt)} should be {keys[0]}")
    if not (token or customer):
        raise BadRow(
            "payment_method.token",
            f"there is no {plugin.token_keys[0]}. The exporter leaves tokens out unless told "
            "otherwise; export again with them",
        )
    if not token:
        entry.warn(
            "payment_method.token",
            f"{plugin.token_keys[0]} is empty: activation will ask {plugin.gateway} for the "
            "customer's default method",
        )
