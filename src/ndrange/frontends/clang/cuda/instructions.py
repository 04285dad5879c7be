"""The PTX instructions that we translate, each found by a pattern of its whole opcode."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ndrange.frontends.builtins import Operand
from ndrange.frontends.builtins.conversions import convert
from ndrange.frontends.builtins.invocation import type_of
from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.clang.cuda.named import emit_named
from ndrange.frontends.clang.cuda.registers import Registers, UnknownPtxError, elements, reinterpret
from ndrange.ir import I1, I8, I32, I64, INT, POINTER, Const, Value, ops
from ndrange.ir.verify import is_well_formed


class Statement(NamedTuple):
    opcode: str
    operands: list[str]
    guard: str | None


Handler = Callable[[Registers, re.Match[str], list[str]], None]


class Lowering(NamedTuple):
    """With `everywhere` the IR is used on CUDA too, so that passes see it. Otherwise the PTX is kept there."""

    pattern: str
    handler: Handler
    everywhere: bool

    def run(self, registers: Registers, statement: Statement) -> None:
        match = re.fullmatch(self.pattern, statement.opcode)
        assert match is not None
        instrs = registers.builder.block.instrs
        first = len(instrs)
        try:
            self.handler(registers, match, statement.operands)
        except (ValueError, LookupError):  # the wrong number of operands
            raise UnknownPtxError from None
        if not all(map(is_well_formed, instrs[first:])):  # a pattern admits types that PTX does not
            raise UnknownPtxError


_LOWERINGS: list[Lowering] = []
_SHORTHANDS = {
    "<int>": r"\.(?P<type>[usb](?:16|32|64))",
    "<bits>": r"\.(?P<type>b(?:16|32|64)|pred)",
    "<float>": r"(?P<ftz>\.ftz)?\.(?P<type>f32|f64)",
    "<any>": r"\.(?P<type>[usb](?:8|16|32|64)|f(?:16|32|64)|pred)",
    "<order>": r"(?:\.(?P<order>relaxed|acquire|release|acq_rel|sc))?",
    "<scope>": r"(?:\.(?P<scope>cta|gpu|gl|sys))?",
    "<hints>": r"(?:\.(?:nc|ca|cs|lu|wb|wt|L1::\w+|L2::(?:\d+B|evict_\w+)))*",
}
_SPACES = {True: r"(?P<space>)(?:\.global)?", False: r"\.(?P<space>shared)(?:::cta)?"}  # by `everywhere`
_SCOPES = {"cta": "group", "gpu": "device", "gl": "device", "sys": "system", None: "device"}
_ORDERS = {"sc": "seq_cst", None: "relaxed"}
_MODES = {"rm": "rd", "rp": "ru", "rz": "rz"}
_ROUNDINGS = {"rn": "rte", "rz": "rtz", "rm": "rtn", "rp": "rtp", None: ""}
_UPDATES = {"exch": "exchange", "inc": "wrap_inc", "dec": "wrap_dec"}


def find_lowering(statement: Statement) -> Lowering:
    for lowering in _LOWERINGS:
        if re.fullmatch(lowering.pattern, statement.opcode):
            return lowering
    raise UnknownPtxError


def _handles(pattern: str, *, everywhere: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        full = functools.reduce(lambda text, pair: text.replace(*pair), _SHORTHANDS.items(), pattern)
        if "<space>" in pattern:
            _LOWERINGS.extend(Lowering(full.replace("<space>", text), handler, key) for key, text in _SPACES.items())
        else:
            _LOWERINGS.append(Lowering(full, handler, everywhere))
        return handler

    return register


def _code(type: str) -> str:
    """The NumPy code of a PTX type."""
    return "b1" if type == "pred" else {"s": "i", "f": "f"}.get(type[0], "u") + str(int(type[1:]) // 8)


def _named(pattern: str, signature: str, words: str, *, everywhere: bool = False) -> None:
    """An instruction that `emit_named` can do. `signature` has the codes of its operands, then of its result.

    There `T` is the opcode's type, `W` twice that, and `A` and `B` are the groups `a` and `b`. `words` may use groups.
    """

    @_handles(pattern, everywhere=everywhere)
    def lower(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
        groups, builder = match.groupdict(), registers.builder
        code = _code(groups.get("type", "b32"))
        codes = {"T": code, "W": f"{code[0]}{2 * int(code[1])}", "A": _code(groups.get("a", "b32"))}
        codes["B"] = _code(groups.get("b", "b32"))
        taken, given = ([codes.get(word, word) for word in side.split()] for side in signature.split("->"))
        pairs = zip(operands[len(given) :], taken, strict=True)
        inputs = [Operand([_flushed(registers, registers.read(text, each), match)], each) for text, each in pairs]
        filled = words.format(
            *match.groups(), sign="s" if code[0] == "i" else "u", mode=_MODES.get(groups.get("r", ""), "rn")
        )
        for value in emit_named(builder, filled.split(), inputs, [type_of(each) for each in given]):
            registers.write(operands[0], _flushed(registers, value, match))


def _flushed(registers: Registers, value: Value, match: re.Match[str]) -> Value:
    if value.type.name == "f32" and match.groupdict().get("ftz"):
        return registers.builder.call("cuda.floats.flushed(f4)", [value], [value.type])[0]
    return value


_named(r"(add|sub|mul(?=\.lo))(?:\.lo)?<int>", "T T -> T", "op.{0}")
_named(r"(and|or|xor)<bits>", "T T -> T", "op.{0}")
_named(r"(div|rem|min|max)<int>", "T T -> T", "op.{sign}{0}")
_named(r"mul\.hi<int>", "T T -> T", "op.{sign}mulhi")
_named(r"mad\.hi<int>", "T T T -> T", "mad_hi")
_named(r"mad\.lo<int>", "T T T -> T", "cuda.bits.multiply_add")
_named(r"mul\.wide\.(?P<type>[us](?:16|32))", "T T -> W", "cuda.bits.multiply_wide")
_named(r"mad\.wide\.(?P<type>[us](?:16|32))", "T T W -> W", "cuda.bits.multiply_add")
_named(r"mul24\.lo<int>", "T T -> T", "cuda.bits.mul24")
_named(r"abs<int>", "T -> T", "abs")
_named(r"neg<int>", "T -> T", "cuda.bits.negate")
_named(r"not<bits>", "T -> T", "cuda.bits.invert")
_named(r"shl<int>", "T u4 -> T", "cuda.bits.shift_left")
_named(r"shr<int>", "T u4 -> T", "cuda.bits.shift_right")
_named(r"shf\.([lr])\.(wrap|clamp)\.b32", "T T T -> T", "cuda.bits.funnel {0} {1}")
_named(r"popc<int>", "T -> T", "op.popcount")
_named(r"clz<int>", "T -> T", "op.clz")
_named(r"brev<int>", "T -> T", "op.reverse_bits")
_named(r"bfind(?:\.(?=shiftamt))?(shiftamt|)<int>", "T -> u4", "cuda.bits.highest {0}")
_named(r"bfe<int>", "T u4 u4 -> T", "cuda.bits.extract")
_named(r"bfi<int>", "T T u4 u4 -> T", "cuda.bits.insert")
_named(r"fns\.b32", "T T i4 -> T", "cuda.bits.nth_set")
_named(r"prmt\.b32", "T T T -> T", "cuda.bits.permute")
_named(r"lop3\.b32", "T T T T -> T", "cuda.bits.lookup")
_named(r"dp4a\.(?P<a>[us]32)\.(?P<b>[us]32)", "A B T -> T", "cuda.packed.dot4")
_named(r"dp2a\.(lo|hi)\.(?P<a>[us]32)\.(?P<b>[us]32)", "A B T -> T", "cuda.packed.dot2 {0}")
_named(r"selp<any>", "T T b1 -> T", "cuda.bits.choose")

_named(r"(add|sub|mul|div)(?:\.(?P<r>r[nzmp])|\.approx|\.full)?<float>", "T T -> T", "cuda.floats.{0} {mode}")
_named(r"(sqrt|rcp)(?:\.(?P<r>r[nzmp])|\.approx)<float>", "T -> T", "cuda.floats.{0} {mode}")
_named(r"(?:fma|mad)\.(?P<r>r[nzmp])<float>", "T T T -> T", "cuda.floats.fma {mode}")
_named(r"(min|max)<float>", "T T -> T", "op.f{0}")
_named(r"(abs|neg)<float>", "T -> T", "op.f{0}")
_named(r"rsqrt\.approx<float>", "T -> T", "op.rsqrt")
_named(r"ex2\.approx<float>", "T -> T", "math.native_exp2")
_named(r"lg2\.approx<float>", "T -> T", "math.native_log2")
_named(r"(sin|cos)\.approx<float>", "T -> T", "math.native_{0}")
_named(r"tanh\.approx<float>", "T -> T", "math.tanh")
_named(r"(add|sub|mul)(?:\.rn)?\.(?P<type>f16)", "T T -> T", "op.f{0}")
_named(r"(add|sub|mul)(?:\.rn)?\.f16x2", "T T -> T", "cuda.floats.on_halves f{0}")
_named(r"fma\.rn\.f16x2", "T T T -> T", "cuda.floats.fma_on_halves")

_named(r"activemask\.b32", "-> u8", "op.active_mask", everywhere=True)
_named(r"bar\.warp\.sync", "u8 ->", "op.sub_group_barrier", everywhere=True)
_named(r"vote\.sync\.(?:ballot\.b32)", "b1 u4 -> u4", "cuda.warp.vote ballot", everywhere=True)
_named(r"vote\.sync\.(all|any|uni)\.pred", "b1 u4 -> b1", "cuda.warp.vote {0}", everywhere=True)
_named(r"match\.any\.sync<int>", "T u4 -> u4", "cuda.warp.match_any")
_named(r"redux\.sync\.(add|and|or|xor)<int>", "T u4 -> T", "cuda.warp.reduce {0}")
_named(r"redux\.sync\.(min|max)<int>", "T u4 -> T", "cuda.warp.reduce {sign}{0}")
_named(r"nanosleep\.u32", "u4 ->", "cuda.clocks.sleep")


@_handles(r"prefetchu?(?:\.global)?\.L[12]|cp\.async\.(?:commit_group|wait_group|wait_all)")
def _without_effect(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    """Our copies finish before they return."""


@_handles("trap", everywhere=True)
def _trap(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    registers.builder.emit(ops.CHECK, Const(I1, 0), kind="assert", message="the kernel trapped")


@_handles(r"bar(?:rier)?(?:\.cta)?\.sync(?:\.aligned)?", everywhere=True)
def _barrier(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    if operands != ["0"]:  # The others are for parts of a block.
        raise UnknownPtxError
    registers.builder.emit(ops.BARRIER)


@_handles(r"(?P<name>membar|fence)<order><scope>", everywhere=True)
def _fence(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    order = match["order"] or ("sc" if match["name"] == "membar" else "acq_rel")
    registers.builder.emit(ops.FENCE, order=_ORDERS.get(order, order), scope=_SCOPES[match["scope"]])


@_handles("mov<any>", everywhere=True)
def _move(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    """Either side may be a list of parts, lowest first."""
    builder, code = registers.builder, _code(match["type"])
    targets, sources = map(elements, operands)
    value = registers.read(sources[0], code if len(sources) == 1 else f"u{int(code[1]) // len(sources)}")
    type, bits = type_of(code), value.type.bits
    for place, source in enumerate(sources[1:], 1):
        part = builder.resize(registers.read(source, f"u{bits // 8}"), type, signed=False)
        shifted = builder.emit(ops.SHL, part, Const(type, place * bits))
        value = builder.emit(ops.OR, builder.resize(value, type, signed=False), shifted)
    bits = type.bits // len(targets)
    for place, target in enumerate(targets):
        moved = builder.emit(ops.LSHR, value, Const(type, place * bits)) if place else value
        registers.write(target, builder.resize(moved, INT[bits], signed=False) if len(targets) > 1 else moved)


@_handles(r"setp\.(?P<test>eq|ne|lt|le|gt|ge|lo|ls|hi|hs)<any>")
def _compare(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    code, test = (
        _code(match["type"]),
        {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(match["test"], match["test"]),
    )
    target, left, right = operands
    sides = [Operand([registers.read(side, code)], code) for side in (left, right)]
    registers.write(target, emit_named(registers.builder, ["cuda.bits.compare", test], sides, [I1])[0])


@_handles(r"cvt(?:\.(?P<r>r[nzmp])(?P<whole>i)?)?(?P<sat>\.sat)?\.(?P<to>[usf](?:8|16|32|64))<any>")
def _convert(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    (name, operand), source, target = operands, _code(match["type"]), _code(match["to"])
    value, rounding = registers.read(operand, source), _ROUNDINGS[match["r"]]
    if target[0] == "f" and (match["sat"] or match["whole"]):
        if match["sat"] or source != target:
            raise UnknownPtxError
        value = registers.builder.emit(
            {"rte": ops.RINT, "rtz": ops.FTRUNC, "rtn": ops.FLOOR, "rtp": ops.CEIL}[rounding], value
        )
    saturate = source[0] == "f" or bool(match["sat"])
    registers.write(name, convert(registers.builder, value, source, target, rounding, saturate), target)


@_handles(r"cvta(?:\.to)?\.global\.u64", everywhere=True)
def _global_address(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    target, source = operands
    registers.write(target, registers.values.get(source) or registers.read(source, "u8"))


@_handles(r"cvta(?P<to>\.to)?\.shared(?:::cta)?\.u64")
def _shared_address(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    target, source = operands
    if match["to"]:
        registers.write(target, registers.read(source, "u4"))
    else:
        registers.write(
            target, registers.builder.emit(ops.SPACE_CAST, registers.from_shared(source), type=POINTER["generic"])
        )


def _ordering(match: re.Match[str]) -> dict[str, Any]:
    return {"order": _ORDERS.get(match["order"], match["order"]), "scope": _SCOPES[match["scope"]]}


@_handles(
    r"(?P<name>ld|ldu|st)(?P<volatile>\.volatile)?<order><scope><space><hints>(?P<past>\.c[gv])?<hints>(?:\.v[24])?<any>"
)
def _access(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    """A load that passes by the first cache is meant to see the writes of other blocks."""
    builder, code, stores = registers.builder, _code(match["type"]), match["name"] == "st"
    values, address = reversed(operands) if stores else operands
    type, names, start = type_of(code), elements(values), registers.address(address, match["space"])
    for place, name in enumerate(names):
        pointer, plain = builder.offset(start, place * type.size), not match["order"]
        attributes: dict[str, Any] = {"align": alignment_at(len(names) * type.size, place * type.size)}
        attributes |= {"volatile": True} if match["volatile"] or (match["past"] and not stores) else {}
        attributes = attributes if plain else {**_ordering(match)}
        if stores:
            builder.emit(ops.STORE if plain else ops.ATOMIC_STORE, pointer, registers.read(name, code), **attributes)
        else:
            registers.write(
                name, builder.emit(ops.LOAD if plain else ops.ATOMIC_LOAD, pointer, type=type, **attributes), code
            )


@_handles(r"(?P<name>atom|red)<order><scope><space>\.(?P<update>add|and|or|xor|min|max|exch|inc|dec|cas)<any>")
def _atomic(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    builder, code, update = registers.builder, _code(match["type"]), match["update"]
    target, address, *rest = operands if match["name"] == "atom" else ["_", *operands]
    values = [registers.address(address, match["space"]), *(registers.read(text, code) for text in rest)]
    if len(rest) != 1 + (update == "cas"):
        raise UnknownPtxError
    if update in ("min", "max") or code[0] == "f":
        update = code[0].replace("i", "s") + update
    named: dict[str, Any] = {} if update == "cas" else {"update": _UPDATES.get(update, update)}
    registers.write(
        target, builder.emit(ops.ATOMIC_UPDATE if named else ops.ATOMIC_CAS, *values, **named, **_ordering(match))
    )


@_handles(r"cp\.async\.c[ag]\.shared(?:::cta)?\.global<hints>")
def _copy(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    """A fourth operand says how many bytes to read; zeros fill the rest."""
    builder, size = registers.builder, registers.read(operands[2], "u4")
    target, source = registers.address(operands[0], "shared"), registers.address(operands[1], None)
    if not isinstance(size, Const) or size.bits not in (4, 8, 16):
        raise UnknownPtxError
    if any(registers.values.get(text, size).type is I1 for text in operands[3:]):
        raise UnknownPtxError
    if len(operands) > 3:
        builder.emit(ops.FILL, target, Const(I8, 0), Const(I64, size.bits), align=size.bits)
    builder.emit(
        ops.COPY, target, source, reinterpret(builder, registers.read(operands[-1], "u4"), I64), align=size.bits
    )


@_handles(r"shfl\.sync\.(?P<mode>up|down|bfly|idx)\.b32", everywhere=True)
def _shuffle(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    targets, *sources = operands
    value, lane, limits, mask = (Operand([registers.read(text, "u4")], "u4") for text in sources)
    results = emit_named(
        registers.builder, ["cuda.warp.shuffle", match["mode"]], [value, lane, limits, mask], [I32, I1]
    )
    for target, result in zip(elements(targets), results, strict=False):
        registers.write(target, result)


@_handles(r"ldmatrix\.sync\.aligned(?:\.m8n8|\.x[124]|(?P<trans>\.trans)|\.shared(?:::cta)?)+\.b16")
def _load_matrices(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    targets, address = operands
    row = Operand([registers.address(address, "shared" if ".shared" in match[0] else None)], "u2")
    for number, target in enumerate(elements(targets)):
        words = ["cuda.matrices.load", "transposed" if match["trans"] else "plain"]
        registers.write(
            target, emit_named(registers.builder, words, [row, Operand([Const(I32, number)], "i4")], [I32])[0]
        )


@_handles(
    r"mma\.sync\.aligned\.m16n8k\d+\.row\.col\.(?P<sum>f16|f32|s32)\.(f16|bf16|tf32|s8|u8)\.(f16|bf16|tf32|s8|u8)\.(?P=sum)"
)
def _multiply_matrices(registers: Registers, match: re.Match[str], operands: list[str]) -> None:
    targets, *sources = map(elements, operands)
    a, b, c = (Operand([registers.read(name, "u4") for name in names], "u4", len(names)) for names in sources)
    if a.lanes != 2 * b.lanes or c.lanes != (2 if match["sum"] == "f16" else 4):
        raise UnknownPtxError
    results = emit_named(registers.builder, ["cuda.matrices.multiply", *match.groups()], [a, b, c], [I32] * c.lanes)
    for target, result in zip(targets, results, strict=True):
        registers.write(target, result)
