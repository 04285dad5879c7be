"""Mends the PTX that LLVM writes, where NVIDIA's assembler would get it wrong."""

from __future__ import annotations

import re

_STORE = re.compile(r"^\t(st(?:\.\w+)*\.b(8|16|32))\s+(\[[^\]\n]*\]), ([^;\n]*);$", re.MULTILINE)
_REGISTER = re.compile(r"%(rs|rd|r)\d+")
_BITS = {"rs": 16, "r": 32, "rd": 64}


def cut_before_storing(ptx: str) -> str:
    """A store may take the low bits of a wider register. If that holds a float's bits, ptxas 13.0 and driver 580
    store the float converted to an integer. See `test_part_of_a_float_is_stored_as_bits`.
    """

    def mend_store(store: re.Match[str]) -> str:
        instruction, bits, address, sources = store[1], int(store[2]), store[3], store[4]
        cuts: list[str] = []

        def cut(register: re.Match[str]) -> str:
            if _BITS[register[1]] <= bits:
                return register[0]
            name = f"%cut{len(cuts)}"
            cuts.append(f".reg .b{max(bits, 16)} {name}; cvt.u{bits}.u{_BITS[register[1]]} {name}, {register[0]};")
            return name

        sources = _REGISTER.sub(cut, sources)
        return f"\t{{ {' '.join(cuts)} {instruction} {address}, {sources}; }}" if cuts else store[0]

    return _STORE.sub(mend_store, ptx)
