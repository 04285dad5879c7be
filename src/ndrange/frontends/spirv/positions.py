"""The built-in variables, which tell a work-item where it is."""

from __future__ import annotations

from ndrange.frontends.builtins import Invocation, Operand, lower_builtin
from ndrange.frontends.builtins.memory import store_lanes
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.spirv.words import require
from ndrange.ir import I32, I64, Builder, Const, Type, Value, ops

_BY_AXIS = {
    "GlobalInvocationId": "get_global_id",
    "LocalInvocationId": "get_local_id",
    "WorkgroupId": "get_group_id",
    "GlobalSize": "get_global_size",
    "WorkgroupSize": "get_local_size",
    "EnqueuedWorkgroupSize": "get_enqueued_local_size",
    "NumWorkgroups": "get_num_groups",
    "GlobalOffset": "get_global_offset",
}
_WHOLE: dict[str, tuple[str, list[Type]]] = {
    "LocalInvocationIndex": ("get_local_linear_id", [I64]),
    "GlobalLinearId": ("get_global_linear_id", [I64]),
    "WorkDim": ("get_work_dim", [I32]),
    "SubgroupSize": ("get_sub_group_size", [I32]),
    "SubgroupMaxSize": ("get_max_sub_group_size", [I32]),
    "NumSubgroups": ("get_num_sub_groups", [I32]),
    "NumEnqueuedSubgroups": ("get_enqueued_num_sub_groups", [I32]),
    "SubgroupId": ("get_sub_group_id", [I32]),
    "SubgroupLocalInvocationId": ("get_sub_group_local_id", [I32]),
    **{f"Subgroup{k}Mask": (f"get_sub_group_{k.lower()}_mask", [I32] * 4) for k in ("Eq", "Ge", "Gt", "Le", "Lt")},
}


def built_in_value(builder: Builder, name: str, shape: Shape) -> list[Value]:
    if name in _BY_AXIS:
        calls = [Invocation(builder, _BY_AXIS[name], [Operand([Const(I32, axis)], "u4")], [I64]) for axis in range(3)]
    elif name in _WHOLE:
        calls = [Invocation(builder, _WHOLE[name][0], [], _WHOLE[name][1])]
    else:
        raise UnsupportedConstructError(f"the built-in variable `{name}`")
    lanes = [lane for call in calls for lane in lower_builtin(call) or ()]
    require(shape.type.kind == "int" and shape.count == len(lanes), f"`{name}` is of the wrong type")
    return [builder.resize(lane, shape.type, signed=False) for lane in lanes]


def built_in_pointer(builder: Builder, name: str, shape: Shape) -> Value:
    """A private copy, for code that does more with the variable than load it whole."""
    lanes, copy = built_in_value(builder, name, shape), builder.emit(ops.ALLOCA, size=shape.size, align=shape.align)
    store_lanes(builder, copy, lanes, shape.align)
    return copy
