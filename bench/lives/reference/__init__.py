"""What the docs say that a life costs. Written from those pages alone, so never import the rules."""

from bench.lives.reference.subscription import Reference

__all__ = ["Reference"]
