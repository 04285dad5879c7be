"""The table of operations. The builder, verifier, parser, interpreter and passes all read it.

No operation traps or yields poison: each pure one has a defined result for all operands, so that it can be run
speculatively and on inactive SIMD lanes. Where an attribute makes a promise and the promise is broken, the result is
some value of its type.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndrange.ir import arithmetic


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """One operation; compare with `is`.

    `operands` holds one word per operand: a type's name, a kind (`int`, `float`, `pointer`), `any`, `bits` (an integer
    or a pointer), `same` (the type of the last operand given by kind) or a final `...` for any further operands.
    `result` is a type's name, `same`, or a kind or `any` when the instruction names its own type.
    `attributes` ending in `?` are optional.
    """

    name: str
    operands: tuple[str, ...]
    result: str
    attributes: tuple[str, ...] = ()
    evaluate: Callable[..., Any] | None = None
    commutes: bool = False
    pure: bool = False  # the result follows from the operands and the work-item alone
    reads: bool = False  # only reads, so it may be dropped when unused, unless volatile
    converges: bool = False  # involves other work-items, so control flow around it matters
    edges: int | None = None  # set on terminators
    doc: str = ""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return op_named, (self.name,)


OPS: dict[str, Op] = {}


def op_named(name: str) -> Op:
    return OPS[name]


def _op(name: str, signature: str, attributes: str = "", **traits: Any) -> Op:
    operands, _, result = signature.partition("->")
    OPS[name] = Op(name, tuple(operands.split()), result.strip() or "void", tuple(attributes.split()), **traits)
    return OPS[name]


def _pure(name: str, signature: str, evaluate: Callable[..., Any] | None, attributes: str = "", **traits: Any) -> Op:
    return _op(name, signature, attributes, evaluate=evaluate, pure=True, **traits)


def _numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, __, *operands: function(*operands)


# Integers wrap. `nsw` promises that the signed result does not, as in C.
_INT2 = "int same -> same"
ADD = _pure("add", _INT2, lambda r, t, a, b: a + b, "nsw?", commutes=True)
SUB = _pure("sub", _INT2, lambda r, t, a, b: a - b, "nsw?")
MUL = _pure("mul", _INT2, lambda r, t, a, b: a * b, "nsw?", commutes=True)
SDIV = _pure("sdiv", _INT2, arithmetic.signed_divide, doc="Truncates. In all four divisions a zero divisor acts as 1.")
SREM = _pure("srem", _INT2, arithmetic.signed_remainder)
UDIV = _pure("udiv", _INT2, lambda r, t, a, b: a // (b or 1))
UREM = _pure("urem", _INT2, lambda r, t, a, b: a % (b or 1))
AND = _pure("and", _INT2, lambda r, t, a, b: a & b, commutes=True)
OR = _pure("or", _INT2, lambda r, t, a, b: a | b, commutes=True)
XOR = _pure("xor", _INT2, lambda r, t, a, b: a ^ b, commutes=True)
SHL = _pure("shl", _INT2, lambda r, t, a, b: a << b % t.bits, doc="All shifts take the count modulo the width.")
LSHR = _pure("lshr", _INT2, lambda r, t, a, b: a >> b % t.bits)
ASHR = _pure("ashr", _INT2, lambda r, t, a, b: t.signed(a) >> b % t.bits)
SMIN = _pure("smin", _INT2, lambda r, t, a, b: min(a, b, key=t.signed), commutes=True)
SMAX = _pure("smax", _INT2, lambda r, t, a, b: max(a, b, key=t.signed), commutes=True)
UMIN = _pure("umin", _INT2, lambda r, t, a, b: min(a, b), commutes=True)
UMAX = _pure("umax", _INT2, lambda r, t, a, b: max(a, b), commutes=True)
SMULHI = _pure("smulhi", _INT2, lambda r, t, a, b: t.signed(a) * t.signed(b) >> t.bits, commutes=True)
UMULHI = _pure("umulhi", _INT2, lambda r, t, a, b: a * b >> t.bits, commutes=True)
CLZ = _pure("clz", "int -> same", lambda r, t, a: t.bits - a.bit_length(), doc="The width, for zero.")
CTZ = _pure("ctz", "int -> same", lambda r, t, a: (a & -a).bit_length() - 1 if a else t.bits)
POPCOUNT = _pure("popcount", "int -> same", lambda r, t, a: a.bit_count())
REVERSE_BITS = _pure("reverse_bits", "int -> same", lambda r, t, a: int(f"{a:0{t.bits}b}"[::-1], 2))
BOUNDED = _pure("bounded", "int -> same", lambda r, t, a: a, "low high", doc="Promises a signed, inclusive range.")

EQ = _pure("eq", "bits same -> i1", lambda r, t, a, b: a == b, commutes=True)
NE = _pure("ne", "bits same -> i1", lambda r, t, a, b: a != b, commutes=True)
SLT = _pure("slt", "int same -> i1", lambda r, t, a, b: t.signed(a) < t.signed(b))
SLE = _pure("sle", "int same -> i1", lambda r, t, a, b: t.signed(a) <= t.signed(b))
ULT = _pure("ult", "bits same -> i1", lambda r, t, a, b: a < b)
ULE = _pure("ule", "bits same -> i1", lambda r, t, a, b: a <= b)

# Floats follow IEEE 754, to nearest even, with subnormals. `contract` lets a multiply and an add fuse when both have
# it. `fast` also allows reassociation and approximate division and roots; it still honours NaN and infinity.
_FLOAT1, _FLOAT2, _LOOSE = "float -> same", "float same -> same", "contract? fast?"
FADD = _pure("fadd", _FLOAT2, _numpy(np.add), _LOOSE, commutes=True)
FSUB = _pure("fsub", _FLOAT2, _numpy(np.subtract), _LOOSE)
FMUL = _pure("fmul", _FLOAT2, _numpy(np.multiply), _LOOSE, commutes=True)
FDIV = _pure("fdiv", _FLOAT2, _numpy(np.divide), "fast?")
FMA = _pure("fma", "float same same -> same", arithmetic.fused_multiply_add)
FNEG = _pure("fneg", _FLOAT1, _numpy(np.negative))
FABS = _pure("fabs", _FLOAT1, _numpy(np.abs))
COPYSIGN = _pure("copysign", _FLOAT2, _numpy(np.copysign))
FMIN = _pure("fmin", _FLOAT2, _numpy(np.fmin), commutes=True, doc="Prefers a number to NaN; either of two zeros.")
FMAX = _pure("fmax", _FLOAT2, _numpy(np.fmax), commutes=True)
SQRT = _pure("sqrt", _FLOAT1, _numpy(np.sqrt), "fast?")
RSQRT = _pure("rsqrt", _FLOAT1, _numpy(lambda x: np.reciprocal(np.sqrt(x))), doc="Within 2 ULP.")
FLOOR = _pure("floor", _FLOAT1, _numpy(np.floor))
CEIL = _pure("ceil", _FLOAT1, _numpy(np.ceil))
FTRUNC = _pure("ftrunc", _FLOAT1, _numpy(np.trunc))
RINT = _pure("rint", _FLOAT1, _numpy(np.rint))

FEQ = _pure("feq", "float same -> i1", _numpy(np.equal), commutes=True)
FNE = _pure("fne", "float same -> i1", _numpy(np.not_equal), commutes=True, doc="The only one that is true for NaN.")
FLT = _pure("flt", "float same -> i1", _numpy(np.less))
FLE = _pure("fle", "float same -> i1", _numpy(np.less_equal))

# Hardware that only some targets have. Code may reach these only where `has_feature` is true for the name given.
HAS_FEATURE = _pure("has_feature", "-> i1", None, "name", doc="A constant once the target is known.")
FSCALE = _pure("fscale", _FLOAT2, arithmetic.scale, doc="Feature `scale`, f32 and f64: a * 2**floor(b), rounded once.")
APPROX_EXP2 = _pure("approx_exp2", "f32 -> f32", _numpy(np.exp2), doc="Feature `approx`: within 2 ULP.")
APPROX_LOG2 = _pure("approx_log2", "f32 -> f32", _numpy(np.log2), doc="Feature `approx`: absolute error 2**-22.")
APPROX_SIN = _pure("approx_sin", "f32 -> f32", _numpy(np.sin), doc="Feature `approx`: absolute error 2**-20 near 0.")
APPROX_COS = _pure("approx_cos", "f32 -> f32", _numpy(np.cos), doc="Feature `approx`, as `approx_sin`.")
PTX = _op("ptx", "...", "text constraints returns", converges=True, doc="Feature `ptx`: inline PTX. Use `result`.")

TRUNC = _pure("trunc", "int -> int", lambda r, t, a: a, "nsw?")
ZEXT = _pure("zext", "int -> int", lambda r, t, a: a)
SEXT = _pure("sext", "int -> int", lambda r, t, a: t.signed(a))
FCONVERT = _pure("fconvert", "float -> float", arithmetic.convert_float)
SITOFP = _pure("sitofp", "int -> float", lambda r, t, a: arithmetic.round_exact(r, t.signed(a)))
UITOFP = _pure("uitofp", "int -> float", lambda r, t, a: arithmetic.round_exact(r, a))
FPTOSI = _pure(
    "fptosi",
    "float -> int",
    lambda r, t, x: arithmetic.saturate(x, -(1 << r.bits - 1), (1 << r.bits - 1) - 1),
    "fits?",
    doc="Truncates and saturates; NaN gives 0. `fits` promises that neither is needed, as in C.",
)
FPTOUI = _pure("fptoui", "float -> int", lambda r, t, x: arithmetic.saturate(x, 0, (1 << r.bits) - 1), "fits?")
BITCAST = _pure(
    "bitcast",
    "any -> any",
    lambda r, t, a: arithmetic.from_bits(r, arithmetic.to_bits(t, a)),
    doc="Between an integer and a float of one width.",
)
SELECT = _pure("select", "i1 any same -> same", lambda r, t, condition, a, b: a if condition else b)

# Memory is untyped little-endian bytes. `align` is a promise about the address.
PTR_ADD = _pure("ptr_add", "pointer i64 -> same", lambda r, t, a, b: a + b, doc="Adds bytes and keeps provenance.")
PTR_TO_INT = _pure("ptr_to_int", "pointer -> i64", lambda r, t, a: a)
INT_TO_PTR = _pure("int_to_ptr", "i64 -> pointer", lambda r, t, a: a)
SPACE_CAST = _pure("space_cast", "pointer -> pointer", None, doc="To or from `generic`.")
IN_SPACE = _pure("in_space", "ptr.generic -> i1", None, "space", doc="Whether it points to global, local or private.")
ALLOCA = _op("alloca", "-> ptr.private", "size align name?", reads=True, doc="Bytes that live until the return.")
FORGET = _op("forget", "ptr.private", doc="An `alloca` starts a new life, with undefined contents.")
LOAD = _op(
    "load", "pointer -> any", "align volatile? unchanging?", reads=True, doc="No item writes what is `unchanging`."
)
STORE = _op("store", "pointer any", "align volatile?")
COPY = _op(
    "copy", "pointer pointer i64", "align sides?", doc="Target, source, bytes; may overlap. `sides` are their `align`s."
)
FILL = _op("fill", "pointer i8 i64", "align", doc="Target, byte, bytes.")

ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")
# What is left of each for an access that only reads, and for one that only writes.
READING = {order: {"release": "relaxed", "acq_rel": "acquire"}.get(order, order) for order in ORDERS}
WRITING = {order: {"acquire": "relaxed", "acq_rel": "release"}.get(order, order) for order in ORDERS}
SCOPES = ("sub_group", "group", "device", "system")
# `wrap_inc` and `wrap_dec` are CUDA's atomicInc and atomicDec; each other update but `exchange` is an operation's name.
UPDATES = (
    "exchange", "add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd", "fmin", "fmax", "wrap_inc",
    "wrap_dec",
)  # fmt: skip
ATOMIC_LOAD = _op("atomic_load", "pointer -> any", "order scope")
ATOMIC_STORE = _op("atomic_store", "pointer any", "order scope")
ATOMIC_UPDATE = _op(
    "atomic_update", "pointer any -> same", "update order scope deferred?", doc="Returns the old value."
)
ATOMIC_CAS = _op("atomic_cas", "pointer int same -> same", "order scope", doc="Expected, then new; returns the old.")
FENCE = _op("fence", "", "order scope")
PAUSE = _op("pause", "", doc="Marks a loop that waits only for other groups, and lets them run.")
CLOCK = _op("clock", "-> i64", doc="Nanoseconds since some moment; it never goes back.")
POLL = _op("poll", "", doc="Returns if the launch was stopped. Only lowered code has it.")

GLOBAL_ID, LOCAL_ID, GROUP_ID, GLOBAL_SIZE, LOCAL_SIZE, NUM_GROUPS, GLOBAL_OFFSET = POSITIONS = tuple(
    _pure(name, "-> i64", None, "dim")
    for name in ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups", "global_offset")
)
WORK_DIM = _pure("work_dim", "-> i64", None)
SUB_GROUP_SIZE = _pure("sub_group_size", "-> i64", None, doc="Sub-groups are runs of this many linear local ids.")
CONTEXT = _pure("context", "-> ptr.global", None, "field", doc="A pointer from the launch's header; see `ir.abi`.")
ARGUMENT = _pure(
    "argument", "-> any", None, "offset address?", doc="Reads the launch's block, or points into it. In lowered code."
)

# Items that have returned, or do not exist, count as arrived. The first operand of a sub-group operation has a bit for
# each lane that takes part.
BARRIER = _op("barrier", "", converges=True, doc="Orders local and global memory within the group.")
SUB_GROUP_BARRIER = _op("sub_group_barrier", "i64", converges=True)
SHUFFLE = _op(
    "shuffle",
    "i64 any i32 -> same",
    converges=True,
    doc="The value of the lane given, modulo the size; some value if that lane takes no part.",
)
BALLOT = _op("ballot", "i64 i1 -> i64", converges=True, doc="A bit for each lane that takes part and passes true.")
ACTIVE_MASK = _op(
    "active_mask",
    "-> i64",
    "rejoins?",
    converges=True,
    doc="The lanes that are here together. If it `rejoins`, they include those that lag on the same path.",
)

CHECK = _op(
    "check",
    "i1 ...",
    "kind message",
    doc="Faults unless the condition holds. Kind `index` has the i64 indices, then the shape; `assert` and `division`"
    " have no further operands; a `finding` has i64 details that a sanitizer explains.",
)
PRINT = _op(
    "print",
    "...",
    "format dtypes style",
    doc="`style` is `python` (`str.format`) or `c` (`printf`); `dtypes` has a NumPy code such as `u4` per operand.",
)
CALL = _op("call", "...", "callee returns", doc="`returns` is a tuple of types; `result` reads each.")
HOST_SYMBOL = _pure("host_symbol", "-> i64", None, "name", doc="The address of a C symbol of this process.")
HOST_CALL = _op("host_call", "i64 ... -> any", doc="Calls the C function at an address; the type may be `void`.")
RESULT = _pure("result", "void -> any", None, "index")

JUMP = _op("jump", "", edges=1)
BRANCH = _op(
    "branch",
    "i1",
    "unroll?",
    edges=2,
    doc="The first edge if true. `unroll` is a hint for the innermost loop around it: so many trips at once, or 0 for"
    " all of them.",
)
RETURN = _op("return", "...", edges=0)
UNREACHABLE = _op("unreachable", "", edges=0, doc="Valid programs never get here; an item that does, returns.")
