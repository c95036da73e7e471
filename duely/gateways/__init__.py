"""Payment gateways, each behind the protocol in `protocol.py`."""
