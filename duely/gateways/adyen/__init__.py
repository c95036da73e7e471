"""Adyen, through its official SDK, which is imported only when it is first needed."""

from duely.gateways.adyen.gateway import AdyenGateway

__all__ = ["AdyenGateway"]
