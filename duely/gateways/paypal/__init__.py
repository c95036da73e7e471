"""PayPal, through its Orders and Vault APIs."""

from duely.gateways.paypal.gateway import PayPalGateway

__all__ = ["PayPalGateway"]
