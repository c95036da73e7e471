"""CyberSource, through its REST API and stored tokens."""

from duely.gateways.cybersource.gateway import CyberSourceGateway

__all__ = ["CyberSourceGateway"]
