"""Finds the source line of an address in a program's library, from its DWARF 4 line tables."""

from __future__ import annotations

import bisect
import os
import struct
from collections.abc import Iterator

from ndrange.runtime.layers.sites import CallSite

_SECTION = struct.Struct("<I20xQQ24x")
_COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE, _CONSTANT_ADVANCE, _FIXED_ADVANCE = 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class Lines:
    def __init__(self, library: bytes) -> None:
        reader, rows = _Reader(_section(library, b".debug_line")), list[tuple[int, CallSite | None]]()
        while reader.at < len(reader.data):
            rows += _rows(reader)
        # One sequence may end where the next starts.
        rows.sort(key=lambda row: (row[0], row[1] is not None))
        self._addresses, self._sites = [row[0] for row in rows], [row[1] for row in rows]

    def find(self, offset: int) -> CallSite | None:
        """For an offset from the library's start."""
        index = bisect.bisect_right(self._addresses, offset)
        site = self._sites[index - 1] if index else None
        return site if site and site.line else None


def _section(library: bytes, wanted: bytes) -> bytes:
    start, count, names = struct.unpack_from("<Q12xHH", library, 0x28)
    sections = list(_SECTION.iter_unpack(library[start : start + count * _SECTION.size]))
    for name, offset, size in sections:
        if library.startswith(wanted + b"\0", sections[names][1] + name):
            return library[offset : offset + size]
    return b""


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def fixed(self, size: int, signed: bool = False) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little", signed=signed)

    def number(self, signed: bool = False) -> int:
        """LEB128."""
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.fixed(1)
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value - (1 << shift if signed and byte & 0x40 else 0)

    def text(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return os.fsdecode(self.data[start : self.at - 1])


def _files(reader: _Reader) -> list[str]:
    folders, files = ["", *iter(reader.text, "")], [""]
    for name in iter(reader.text, ""):
        folder, _, _ = (reader.number() for _ in range(3))
        files.append(os.path.join(folders[folder], name))
    return files


def _rows(reader: _Reader) -> Iterator[tuple[int, CallSite | None]]:
    """Those of one unit. Code that the linker dropped is left at address 0, and gives none."""
    end = reader.fixed(4) + reader.at
    if reader.fixed(2) != 4:  # a user's library
        reader.at = end
        return
    _, step, _, _ = (reader.fixed(size) for size in (4, 1, 1, 1))
    line_base, line_range, first_special = reader.fixed(1, signed=True), reader.fixed(1), reader.fixed(1)
    operands = [0, *(reader.fixed(1) for _ in range(first_special - 1))]
    files = _files(reader)
    start, address, file, line = 0, 0, 1, 1
    while reader.at < end:
        opcode = reader.fixed(1)
        if opcode >= first_special:
            steps, lines = divmod(opcode - first_special, line_range)
            address, line = address + steps * step, line + line_base + lines
        elif opcode == 0:
            size, extended = reader.number(), reader.fixed(1)
            value = reader.fixed(size - 1)
            if extended == _SET_ADDRESS:
                start = address = value
            elif extended == _END_SEQUENCE:
                yield from [(address, None)] * bool(start)
                file = line = 1
        elif opcode == _ADVANCE_ADDRESS:
            address += reader.number() * step
        elif opcode == _ADVANCE_LINE:
            line += reader.number(signed=True)
        elif opcode == _SET_FILE:
            file = reader.number()
        elif opcode == _CONSTANT_ADVANCE:
            address += (255 - first_special) // line_range * step
        elif opcode == _FIXED_ADVANCE:
            address += reader.fixed(2)
        else:
            for _ in range(operands[opcode]):
                reader.number()
        if start and (opcode >= first_special or opcode == _COPY):
            yield address, CallSite(files[file], line)
