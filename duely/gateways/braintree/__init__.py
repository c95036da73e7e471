"""Braintree, through its SDK."""

from duely.gateways.braintree.gateway import BraintreeGateway

__all__ = ["BraintreeGateway"]
