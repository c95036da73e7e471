"""WooPayments, through the merchant's WooCommerce shop."""

from duely.gateways.woopayments.gateway import WooPaymentsGateway

__all__ = ["WooPaymentsGateway"]
