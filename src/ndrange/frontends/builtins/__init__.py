"""Lowers OpenCL's built-in functions, given by name and operand types, for every front end that has them.

A built-in becomes operations of the IR where a few will do, and otherwise a call into `ndrange.library`. The library's
functions take scalars; vector forms are mapped over their lanes here.
"""

from ndrange.frontends.builtins import atomics, conversions, groups, memory, numeric, work_items  # noqa: F401
from ndrange.frontends.builtins.invocation import Invocation, Operand, lower_builtin
from ndrange.frontends.builtins.printf import Printer

__all__ = ["Invocation", "Operand", "Printer", "lower_builtin"]
