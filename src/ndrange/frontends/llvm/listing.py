"""An index of a module's text. Nothing is parsed until someone asks for it."""

from __future__ import annotations

import re
from typing import NamedTuple

from ndrange.frontends.llvm.tokens import symbol_name

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_TYPE = re.compile(rf"\n(%{_NAME}) = type (.*)")
_GLOBAL = re.compile(rf"\n(@{_NAME}) = (.*)")
_DEFINITION = re.compile(rf"\ndefine ([^@]*)(@{_NAME})(.*) \{{\n")
_METADATA = re.compile(r"\n(!\d+) = (?:distinct )?(.*)")
_UNROLL = re.compile(r'!\{!"llvm\.loop\.unroll\.(?:count", i32 (\d+)|(enable|full|disable)")')
_ATTRIBUTES = re.compile(r"\nattributes (#\d+) = (.*)")


class Definition(NamedTuple):
    """`define PREFIX @name SUFFIX { BODY }`, where the prefix ends in the result and the suffix starts with `(`."""

    prefix: str
    suffix: str
    body: str

    def attachment(self, kind: str) -> str | None:
        """The metadata node attached as `!kind`."""
        _, found, rest = self.suffix.rpartition(f" !{kind} ")
        return rest.partition(" ")[0] if found else None


class Listing:
    def __init__(self, text: str) -> None:
        self.layout = text.partition('target datalayout = "')[2].partition('"')[0]
        self.types: dict[str, str] = dict(_TYPE.findall(text))
        self.globals: dict[str, str] = {symbol_name(word): rest for word, rest in _GLOBAL.findall(text)}
        self.metadata: dict[str, str] = dict(_METADATA.findall(text))
        self._attributes: dict[str, str] = dict(_ATTRIBUTES.findall(text))
        self.definitions = {
            symbol_name(match[2]): Definition(match[1], match[3], text[match.end() : text.index("\n}", match.end())])
            for match in _DEFINITION.finditer(text)
        }

    def attributes_of(self, definition: Definition) -> str:
        group = re.search(r"#\d+", definition.suffix)
        return self._attributes[group[0]] if group else ""

    def unroll_hint(self, loop: str) -> int | None:
        """What `#pragma unroll` asks of the loop with that metadata node, as the IR's `branch` takes it."""
        for node in self.items(loop)[1:]:
            if match := _UNROLL.match(self.metadata[node]):
                return int(match[1]) if match[1] else int(match[2] == "disable")
        return None

    def items(self, node: str | None) -> list[str]:
        """The members of a metadata tuple of numbers or nodes, without their types."""
        body = self.metadata[node][2:-1] if node else ""
        return [item.rpartition(" ")[2] for item in body.split(", ")] if body else []
