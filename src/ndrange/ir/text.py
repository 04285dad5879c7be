"""The IR's text form, described in docs/ir.md. Printing and then parsing changes nothing."""

from ndrange.ir.parser import parse_module
from ndrange.ir.printer import print_function, print_module

__all__ = ["parse_module", "print_function", "print_module"]
