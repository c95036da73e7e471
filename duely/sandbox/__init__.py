"""Local stand-ins that speak the gateways' own wire protocols. They share no code with Duely."""
