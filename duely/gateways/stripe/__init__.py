"""Stripe, through its official SDK, which is imported only when it is first needed."""

from duely.gateways.stripe.gateway import StripeGateway

__all__ = ["StripeGateway"]
