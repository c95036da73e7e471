"""Mollie, through its Payments API."""

from duely.gateways.mollie.gateway import MollieGateway

__all__ = ["MollieGateway"]
