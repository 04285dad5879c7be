"""The names that kernel authors call. They mean something only inside a kernel; here they carry types and docs."""

from ndrange.language import atomic, group, sub_group
from ndrange.language.annotations import Const
from ndrange.language.arithmetic import rsqrt
from ndrange.language.memory import barrier, fence, grid_barrier, local_array, private_array
from ndrange.language.position import global_id, global_size, group_id, local_id, local_size, num_groups

__all__ = [
    "Const", "atomic", "barrier", "fence", "global_id", "global_size", "grid_barrier", "group", "group_id",
    "local_array", "local_id", "local_size", "num_groups", "private_array", "rsqrt", "sub_group",
]  # fmt: skip
