"""What the docs say that a life costs. It is written from them alone, so never import the rules."""

from bench.lives.reference.subscription import Reference

__all__ = ["Reference"]
