"""Finds the loads, or stores, that each item makes of neighbouring elements, such as the fields of a struct.

One by one they are strided or scattered; together they cover whole windows, or a short vector per lane.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ndrange.analysis.pointers import accessed_type, base_and_offset, lie_apart, spaces_differ
from ndrange.analysis.shapes import VARYING
from ndrange.analysis.structure import Node
from ndrange.analysis.uniformity import Uniformity
from ndrange.backends.simd.addressing import Windows, shared_run, windows_of
from ndrange.ir import Instr, ops

BLOCK = 4  # the neighbours that a lane can fetch at once, wherever they are
_LONGEST_REACH = 16


class Bundle(NamedTuple):
    """`offsets` counts each member's elements from those of the first."""

    members: tuple[Instr, ...]
    offsets: tuple[int, ...] = (0,)

    def windows(self, shapes: Uniformity, width: int) -> Windows | None:
        return windows_of(self.members[0], shapes, width, self.offsets)

    def blocks(self) -> list[int]:
        """The offsets at which a whole `BLOCK` starts."""
        starts: list[int] = []
        for offset in sorted(self.offsets):
            if {*range(offset, offset + BLOCK)} <= {*self.offsets} and not (starts and offset < starts[-1] + BLOCK):
                starts.append(offset)
        return starts


def find_bundles(nodes: Sequence[Node], shapes: Uniformity, width: int) -> dict[Instr, Bundle | None]:
    """For each access among `nodes`, the bundle to emit in its place: at its first load or last store, else None."""
    found: dict[Instr, Bundle | None] = {}
    growing: dict[Hashable, dict[int, Instr]] = {}
    stored: set[Hashable] = set()  # the growing bundles that a store may have overwritten, but not past their end

    def close(key: Hashable) -> None:
        members = growing.pop(key)
        stored.discard(key)
        first, size = next(iter(members)), accessed_type(next(iter(members.values()))).size
        bundle = Bundle(tuple(members.values()), tuple((offset - first) // size for offset in members))
        if bundle.windows(shapes, width) or bundle.blocks():
            found.update(dict.fromkeys(bundle.members))
            found[bundle.members[0 if bundle.members[0].op is ops.LOAD else -1]] = bundle

    for node in nodes:
        if isinstance(node, Instr) and node.op.pure:
            continue
        key = None
        if isinstance(node, Instr) and node.op in (ops.LOAD, ops.STORE):
            found[node] = Bundle((node,))
            base, offset = base_and_offset(node.args[0])
            size = accessed_type(node).size
            key = (node.op, base, size, offset % size) if _gains_from_company(node, shapes, width) else None
        # A store brings the earlier ones of its bundle here, so loads must be free to move up past those too.
        arriving = [node, *(member for member in growing.get(key, {}).values() if member.op is ops.STORE)]
        for other, members in list(growing.items()):
            if other != key and any(_parts(each, members) for each in arriving):
                close(other)
        if isinstance(node, Instr) and node.op is ops.STORE:
            stored.update(other for other, members in growing.items() if _overwrites(node, members))
        if key and isinstance(node, Instr):
            if (key in stored and offset < max(growing[key])) or any(
                not 0 < abs(offset - other) < _LONGEST_REACH * size for other in growing.get(key, ())
            ):
                close(key)
            growing.setdefault(key, {})[offset] = node
    for other in list(growing):
        close(other)
    return found


def _gains_from_company(access: Instr, shapes: Uniformity, width: int) -> bool:
    if access.attrs.get("volatile") or accessed_type(access).kind == "pointer" or shapes[access.args[0]].uniform:
        return False
    if access.op is ops.STORE and shared_run(shapes[access.args[0]], width):
        return False
    alone = windows_of(access, shapes, width)
    return not (alone and alone.dense) and (access.op is ops.STORE or shapes[access].level == VARYING)


def _parts(node: Node, members: dict[int, Instr]) -> bool:
    """Whether the members cannot move past `node`."""
    member = next(iter(members.values()))
    if not (isinstance(node, Instr) and node.op in (ops.LOAD, ops.STORE)):
        return True
    apart = spaces_differ(node.args[0].type, member.args[0].type)
    if apart or node.op is member.op is ops.LOAD or "unchanging" in node.attrs or "unchanging" in member.attrs:
        return False
    if node.op is ops.LOAD:
        return not all(lie_apart(node, store) for store in members.values())
    return not _overwrites(node, members)


def _overwrites(store: Instr, members: dict[int, Instr]) -> bool:
    """Whether the members are loads from the pointer of `store`, and it ends where they do or sooner."""
    last, (base, offset) = members[max(members)], base_and_offset(store.args[0])
    if last.op is not ops.LOAD or base is not base_and_offset(last.args[0])[0]:
        return False
    return offset + accessed_type(store).size <= max(members) + last.type.size
