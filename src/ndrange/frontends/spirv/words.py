"""Cuts a binary into instructions, and says what is wrong with one that cannot be read."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ndrange.errors import CompileError, InternalError
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.ir import Location, compile_error
from ndrange.ir.spirv_numbers import MAGIC, OPCODES

MAX_BYTES = 64 << 20
MAX_INSTRUCTIONS = 2_000_000
NEWEST_VERSION = (1, 6)

_HEADER_WORDS = 5


class Instruction(NamedTuple):
    """`name` lacks the `Op`. `position` counts bytes, as `spirv-dis --offsets` does."""

    name: str
    operands: Sequence[int]
    position: int


class InvalidModuleError(Exception):
    """Its message says which rule of SPIR-V is broken."""


# All but the first two come of too few operands, or of operands of the wrong kind.
FAULTS = (UnsupportedConstructError, InvalidModuleError, LookupError, ValueError, AssertionError, InternalError)


def require(holds: object, problem: str) -> None:
    if not holds:
        raise InvalidModuleError(problem)


def explain(fault: Exception, instruction: Instruction, location: Location | None = None) -> CompileError:
    """The user's error for one of `FAULTS`."""
    place = f"{spelling(instruction.name)} at byte {instruction.position:#x}"
    if isinstance(fault, UnsupportedConstructError):
        return compile_error(location, f"{fault} is not supported ({place} of the SPIR-V)")
    problem = fault if isinstance(fault, InvalidModuleError) else "it has too few operands, or wrong ones"
    return compile_error(location, f"invalid SPIR-V: {place}: {problem}")


def spelling(name: str) -> str:
    return f"opcode {name}" if name.isdecimal() else f"`Op{name}`"


def unsupported_instruction(name: str) -> UnsupportedConstructError:
    return UnsupportedConstructError(f"the instruction {spelling(name)}")


def read_instructions(binary: bytes) -> Iterator[Instruction]:
    words, start = _read_words(binary), _HEADER_WORDS
    for _ in range(MAX_INSTRUCTIONS + 1):
        if start == len(words):
            return
        count, name = words[start] >> 16, OPCODES[words[start] & 0xFFFF]
        if not count:
            raise refusal(f"is damaged: the instruction at byte {4 * start:#x} has a length of zero")
        if start + count > len(words):
            raise refusal(f"is truncated: it ends inside {spelling(name)} at byte {4 * start:#x}")
        yield Instruction(name, words[start + 1 : start + count], 4 * start)
        start += count
    raise refusal(f"has more than {MAX_INSTRUCTIONS:,} instructions")


def _read_words(binary: bytes) -> array[int]:
    if not binary:
        raise refusal("is empty")
    orders = [order for order in ("little", "big") if MAGIC.to_bytes(4, order).startswith(binary[:4])]
    if not orders:
        raise compile_error(None, f"this is not SPIR-V: it starts with {binary[:8]!r}, not with the magic number")
    if len(binary) > MAX_BYTES:
        raise refusal(f"has more than {MAX_BYTES >> 20} MiB")
    if len(binary) % 4 or len(binary) < 4 * _HEADER_WORDS:
        raise refusal(f"is truncated: its {len(binary)} bytes are not a header and whole words")
    words = array("I", binary)
    if orders[0] != sys.byteorder:
        words.byteswap()
    version = words[1] >> 16, words[1] >> 8 & 0xFF
    if not (1, 0) <= version <= NEWEST_VERSION:
        raise refusal("is of version {}.{}; versions 1.0 to {}.{} can be read".format(*version, *NEWEST_VERSION))
    return words


def refusal(problem: str) -> CompileError:
    return compile_error(None, f"the SPIR-V module {problem}")


def read_string(words: Sequence[int]) -> tuple[str, Sequence[int]]:
    """The text at the start of `words`, and the words after it."""
    text, end, _ = b"".join(word.to_bytes(4, "little") for word in words).partition(b"\0")
    require(end, "a string has no end")
    return text.decode(errors="replace"), words[len(text) // 4 + 1 :]


def read_number(words: Sequence[int]) -> int:
    return sum(word << 32 * index for index, word in enumerate(words[:2]))
