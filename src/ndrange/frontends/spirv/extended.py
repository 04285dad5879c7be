"""The instructions of `OpenCL.std`, each as the function of OpenCL C that it stands for."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.frontends.builtins import Operand
from ndrange.frontends.builtins.invocation import code_of
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.spirv.scope import Operation, Scope, handles, numbers
from ndrange.frontends.spirv.words import require
from ndrange.ir import I32, INT, Const, Type, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.ir.spirv_numbers import OPENCL_STD, ROUNDING_MODES

MAX_FORMATS = 256

# The types of the operands, if they are not just one of the result's. `T` is the result's type, `i` is `int`, `n` the
# integer as wide as the result and `h` that half as wide, and `f` any float; `*` points to `T`, and `&` to `int`.
_OPERANDS = {
    name: letters
    for letters, names in {
        "TT": "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder divide"
        " step abs_diff add_sat sub_sat hadd rhadd max min mul_hi rotate mul24 cross distance",
        "TTT": "fma mad clamp mix smoothstep mad_hi mad_sat mad24 bitselect",
        "Ti": "ldexp pown rootn",
        "T*": "fract modf sincos",
        "T&": "frexp lgamma_r",
        "TT&": "remquo",
        "TTn": "select shuffle2",
        "Tn": "shuffle",
        "n": "nan",
        "f": "ilogb",
        "hh": "upsample",
    }.items()
    for name in names.split()
}
_RENAMED = {"fclamp": "clamp", "fmax_common": "max", "fmin_common": "min"}
_OF_ANY_KIND = ("select", "bitselect", "shuffle", "shuffle2")
_LAST_OF_FLOATS = OPENCL_STD.numbers["fast_normalize"]


@handles("ExtInst")
def _extended(scope: Scope, operation: Operation) -> list[Value]:
    number, ids = operation.operands[1], operation.operands[2:]
    if number not in OPENCL_STD:
        raise UnsupportedConstructError(f"instruction {number} of `OpenCL.std`")
    name = OPENCL_STD[number]
    if name == "prefetch":
        return []
    if name == "printf":
        return _print(scope, ids)
    if name.startswith(("vload", "vstore")):
        return _vector_access(scope, name, ids, operation.result.types)
    signed, name = not name.startswith("u_"), _RENAMED.get(name) or name.removeprefix("s_").removeprefix("u_")
    kinds = "int float" if name in _OF_ANY_KIND else "float" if number <= _LAST_OF_FLOATS else "int"
    result = numbers([Const(type, 0) for type in operation.result.types], "int" if name == "ilogb" else kinds)
    letters = _OPERANDS.get(name.removeprefix("native_").removeprefix("half_").removeprefix("fast_"), "T")
    given = zip(letters, ids, strict=True)
    operands = [_operand(letter, scope.lanes(id), result.value.type, signed) for letter, id in given]
    require(_lanes_suit(name, operands, result.lanes), f"the vectors of `{name}` are of the wrong lengths")
    return scope.builtin(name, operands, operation.result.types, operation.is_fast)


def _operand(letter: str, lanes: list[Value], result: Type, signed: bool) -> Operand:
    if letter in "*&":
        (pointer,) = lanes
        return Operand([pointer], code_of(result if letter == "*" else I32, signed=True))
    operand = numbers(lanes, "float" if letter == "f" else "int float", signed=signed and letter != "n")
    wanted = {"T": result, "i": I32, "n": INT[result.bits], "h": INT.get(result.bits // 2)}
    fits = result is I32 if letter == "f" else operand.value.type is wanted[letter]
    require(fits, "its operands do not suit its result's type")
    return operand


def _lanes_suit(name: str, operands: Sequence[Operand], result: int) -> bool:
    lanes, name = [operand.lanes for operand in operands], name.removeprefix("fast_")
    if name in ("length", "distance"):
        return result == 1 and len(set(lanes)) == 1
    if name in ("normalize", "cross"):
        return set(lanes) == {result} and (name == "normalize" or result in (3, 4))
    if name.startswith("shuffle"):
        return len(set(lanes[:-1])) == 1 and lanes[0].bit_count() == 1
    return set(lanes) <= {1, result}


def _vector_access(scope: Scope, name: str, ids: Sequence[int], result: list[Type]) -> list[Value]:
    """The type in memory follows from the instruction and the value, whatever the pointer is said to point to."""
    is_store, has_halves = name.startswith("vstore"), "half" in name
    lanes: list[Value] = scope.lanes(ids[0]) if is_store else [Const(type, 0) for type in result]
    data = numbers(lanes, "float" if has_halves else "int float")
    offset, pointer = map(scope.scalar, ids[is_store : is_store + 2])
    operands = [Operand([offset], "u8"), Operand([pointer], "f2" if has_halves else data.code)]
    function = name.removesuffix("_r").removesuffix("n")
    if name.endswith("_r"):
        require(ids[3] in ROUNDING_MODES, "its rounding mode is unknown")
        function += "_" + ROUNDING_MODES[ids[3]].lower()
    return scope.builtin(function, [data, *operands] if is_store else operands, result)


def _print(scope: Scope, ids: Sequence[int]) -> list[Value]:
    (format,), *arguments = passed = [scope.lanes(id) for id in ids]
    choices = _count_choices(format)
    if choices > MAX_FORMATS:
        raise UnsupportedConstructError(f"a `printf` with over {MAX_FORMATS} formats to choose from")
    scope.module.charge(choices * len(passed))
    scope.module.printer.print(scope.builder, format, arguments)
    return [Const(I32, 0)]


def _count_choices(pointer: Value) -> int:
    """Each format that may be chosen becomes a print of its own. Stops counting past the limit."""
    waiting, count = [pointer], 1
    while waiting and count <= MAX_FORMATS:
        value = waiting.pop()
        if made_by(value, ops.SELECT, ops.SPACE_CAST):
            count += value.op is ops.SELECT
            waiting += value.args[-2:]
    return count
