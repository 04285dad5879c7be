"""Annotations that change how a kernel's parameter is passed."""

from __future__ import annotations

from typing import Annotated, TypeAlias, TypeVar

_T = TypeVar("_T")
COMPILED_IN = "ndrange: compiled in"

Const: TypeAlias = Annotated[_T, COMPILED_IN]
"""Marks a parameter, as `n: nd.Const` or `n: nd.Const[int]`, whose argument is compiled into the kernel."""
