"""Finds a kernel or a variable by as much of its C++ name as the user cares to give."""

from __future__ import annotations

from collections.abc import Mapping


def find_name(wanted: str, symbols: Mapping[str, str], what: str) -> str | None:
    """`symbols` has each full name's symbol. Namespaces, template arguments and parameters may be left out."""
    if not isinstance(wanted, str):
        raise TypeError(f"a {what}'s name must be a string, not a `{type(wanted).__name__}`")
    if wanted in symbols:
        return wanted
    short = _squeezed(wanted)
    spellings = {name: _spellings(name) for name in symbols}
    found = [name for name in symbols if short in spellings[name] or (wanted and wanted == symbols[name])]
    found = found or [name for name in symbols if any(each.endswith(f"::{short}") for each in spellings[name])]
    if len(found) > 1:
        raise ValueError(f"the {what} name {wanted!r} is ambiguous; give one of {', '.join(map(repr, found))}")
    return found[0] if found else None


def _squeezed(name: str) -> str:
    return "".join(name.split())


def _spellings(name: str) -> set[str]:
    name = _squeezed(name)
    return {name, name.rpartition("(")[0] if name.endswith(")") else name, name.partition("(")[0].partition("<")[0]}
