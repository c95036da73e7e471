"""Any other vault, through a small HTTP contract that the merchant serves."""

from duely.gateways.http.gateway import HttpGateway

__all__ = ["HttpGateway"]
