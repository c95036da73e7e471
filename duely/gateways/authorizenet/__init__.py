"""Authorize.Net, through customer profiles."""

from duely.gateways.authorizenet.gateway import AuthorizeNetGateway

__all__ = ["AuthorizeNetGateway"]
