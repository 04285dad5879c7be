"""Mends the PTX that LLVM writes, where NVIDIA's assembler would get it wrong."""

from __future__ import annotations

import re

_STORE = re.compile(r"^\t(st(?:\.\w+)*\.b(8|16|32))\s+(\[[^\]\n]*\]), ([^;\n]*);$", re.MULTILINE)
_REGISTER = re.compile(r"%(rs|rd|r)\d+")
_BITS = {"rs": 16, "r": 32, "rd": 64}
_NEGATION = re.compile(r"^\tneg\.s32\s+(%r\d+), (%r\d+);$", re.MULTILINE)


def mend(ptx: str) -> str:
    return _negate_in_two_steps(_cut_before_storing(ptx))


def _negate_in_two_steps(ptx: str) -> str:
    """For the low half of a 64-bit `x`, ptxas 13.0 and driver 580 compute `(-x >> k) + c` as `c - (x >> k)`.

    See `test_a_negation_is_shifted_as_it_stands`.
    """
    return _NEGATION.sub(r"\tnot.b32 \1, \2; add.s32 \1, \1, 1;", ptx) if "shr.s32" in ptx else ptx


def _cut_before_storing(ptx: str) -> str:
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
