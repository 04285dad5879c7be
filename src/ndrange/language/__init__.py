"""The names that kernel authors call."""

from ndrange.language.annotations import Const

__all__ = ["Const"]
