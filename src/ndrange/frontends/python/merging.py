"""Joins the values that reach one point along several paths.

A `Meeting` builds a template: a value whose parts are block parameters wherever the paths differ. Each path then
passes its own parts along its edge, converted to the template's types.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ndrange.frontends.python.conversion import convert
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.promotion import NumberType
from ndrange.frontends.python.values import (
    UNBOUND,
    Array,
    Conflict,
    MaybeUnbound,
    Memory,
    Scalar,
    Symbolic,
    describe,
    is_static,
    like,
    type_of,
)
from ndrange.ir import FALSE, I1, POINTER, TRUE, Block, Const, Param, Undef, Value, ops

Variables = dict[str, Any]


class Path(NamedTuple):
    """A block that has no terminator yet, and the variables at its end."""

    block: Block
    variables: Variables


class Meeting:
    def __init__(self, emit: Emitter) -> None:
        self.emit = emit
        self._holes: set[Value] = set()

    def unite(self, template: Any, value: Any) -> Any:
        """A template that takes `value` too. It is `template` itself if that already does."""
        if template is value or isinstance(template, Conflict):
            return template
        if isinstance(value, Conflict):
            return value
        if any(side is UNBOUND or isinstance(side, MaybeUnbound) for side in (template, value)):
            return self._unite_unbound(template, value)
        first, second = type_of(template), type_of(value)
        if first is not None and second is not None:
            return self._unite_numbers(template, value, first, second)
        if isinstance(template, tuple) and isinstance(value, tuple) and len(template) == len(value):
            items = [self.unite(*pair) for pair in zip(template, value, strict=True)]
            if all(new is old for new, old in zip(items, template, strict=True)):
                return template
            return next((item for item in items if isinstance(item, Conflict)), None) or like(template, items)
        if isinstance(template, Memory) and _same_kind(template, value):
            return self._unite_memory(template, value)
        if type(template) is type(value) and is_static(template) and is_static(value) and template == value:
            return template
        return _conflict(template, value)

    def loosen(self, value: Any) -> Any:
        """A template for a value that is likely to change, or that is not yet computed where the template is."""
        if (type := type_of(value)) is not None:
            return self._number(type)
        if isinstance(value, tuple):
            items = [self.loosen(item) for item in value]
            return next((item for item in items if isinstance(item, Conflict)), None) or like(value, items)
        if isinstance(value, Array):
            shape, strides = (tuple(map(self._hole_unless_constant, axes)) for axes in (value.shape, value.strides))
            return replace(value, address=self._hole(value.address), shape=shape, strides=strides)
        if isinstance(value, Memory):
            return replace(value, address=self._hole(value.address))
        if isinstance(value, Symbolic) and not isinstance(value, Conflict):
            return Conflict(f"{describe(value)} that depends on the path taken", "define it once, before the branch")
        return value

    def parameters(self, templates: Iterable[Any]) -> list[Param]:
        return [part for template in templates for part in _parts(template) if part in self._holes]  # type: ignore[misc]

    def arguments(self, template: Any, value: Any) -> list[Value]:
        """What a path that has `value` passes for the template's parameters. Emits the conversions."""
        if isinstance(template, tuple) and value is not UNBOUND:
            return [part for pair in zip(template, value, strict=True) for part in self.arguments(*pair)]
        if isinstance(template, MaybeUnbound):
            if isinstance(value, MaybeUnbound):
                bound, value = value.bound, value.value
            else:
                bound = FALSE if value is UNBOUND else TRUE
            return [bound] * (template.bound in self._holes) + self.arguments(template.value, value)
        holes = self.parameters([template])
        if not holes or value is UNBOUND:
            return [Undef(hole.type) for hole in holes]
        if isinstance(template, Scalar):
            return list(convert(self.emit, value, template.type).parts)
        pairs = zip(_parts(template), _parts(value), strict=True)
        return [self._cast(part, hole) for hole, part in pairs if hole in self._holes]

    def _cast(self, value: Value, hole: Value) -> Value:
        return value if value.type is hole.type else self.emit.op(ops.SPACE_CAST, value, type=hole.type)

    def _hole(self, example: Value) -> Value:
        self._holes.add(hole := Param(example.type))
        return hole

    def _hole_unless_constant(self, value: Value) -> Value:
        return value if isinstance(value, Const) else self._hole(value)

    def _number(self, type: NumberType) -> Scalar:
        return Scalar(type, *(self._hole(Undef(type.held)) for _ in range(2 if type.kind == "c" else 1)))

    def _unite_parts(self, template: Value, value: Value) -> Value:
        if template.type is not value.type and not (template in self._holes and template.type is POINTER["generic"]):
            return self._hole(Undef(POINTER["generic"]))
        return template if template in self._holes or template == value else self._hole(template)

    def _unite_numbers(self, template: Any, value: Any, first: NumberType, second: NumberType) -> Any:
        type = self.emit.dialect.promotion.common(first, second)
        if type is None:
            return replace(_conflict(template, value), hint="convert one of them with np.uint64() or np.int64()")
        if type is first and isinstance(template, Scalar):
            same = first is second and isinstance(value, Scalar) and template.parts == value.parts
            if same or template.value in self._holes:
                return template
        elif first is second and not isinstance(value, Scalar) and template == value and str(template) == str(value):
            return template
        return self._number(type)

    def _unite_memory(self, template: Memory, value: Memory) -> Memory:
        address, *axes = (self._unite_parts(*pair) for pair in zip(_parts(template), _parts(value), strict=True))
        traits = (
            min(template.align, value.align),
            template.writable and value.writable,
            max(template.birth, value.birth),
        )
        if [address, *axes] == list(_parts(template)) and traits == (template.align, template.writable, template.birth):
            return template
        if isinstance(template, Array):
            return Array(template.dtype, address, *traits, tuple(axes[: len(axes) // 2]), tuple(axes[len(axes) // 2 :]))
        return type(template)(template.dtype, address, *traits)

    def _is_loose(self, value: Any) -> bool:
        parts = list(_parts(value))
        return bool(parts) and all(part in self._holes or isinstance(part, Const) for part in parts)

    def _unite_unbound(self, template: Any, value: Any) -> Any:
        first, second = (side.value if isinstance(side, MaybeUnbound) else side for side in (template, value))
        if first is UNBOUND or second is UNBOUND:
            # What only some paths computed does not dominate the meeting.
            inner = second if first is UNBOUND else first
            if first is UNBOUND or not self._is_loose(inner):
                inner = inner if is_static(inner) else self.loosen(inner)
        else:
            inner = self.unite(first, second)
        if inner is first and isinstance(template, MaybeUnbound) and template.bound in self._holes:
            return template
        return inner if isinstance(inner, Conflict) else MaybeUnbound(self._hole(Undef(I1)), inner)


def merge(emit: Emitter, paths: Sequence[Path], names: Iterable[str] | None = None) -> Variables:
    """Continue where all `paths` meet, and return the variables there: those in `names`, or all."""
    if len(paths) == 1:
        emit.builder.block = paths[0].block
        return dict(paths[0].variables)
    if names is None:
        names = {name for path in paths for name in path.variables}
    meeting, templates = Meeting(emit), {}
    for name in sorted(names):
        template, *others = (path.variables.get(name, UNBOUND) for path in paths)
        for other in others:
            template = meeting.unite(template, other)
        if template is not UNBOUND:
            templates[name] = template
    target = emit.builder.new_block()
    target.params = meeting.parameters(templates.values())
    for path in paths:
        jump(emit, meeting, path, target, templates)
    emit.builder.block = target
    return templates


def jump(emit: Emitter, meeting: Meeting, path: Path, target: Block, templates: Variables) -> None:
    emit.builder.block = path.block
    pairs = ((template, path.variables.get(name, UNBOUND)) for name, template in templates.items())
    emit.builder.jump(target, *[part for pair in pairs for part in meeting.arguments(*pair)])


def _parts(value: Any) -> Iterator[Value]:
    if isinstance(value, Scalar):
        yield from value.parts
    elif isinstance(value, Memory):
        yield value.address
        if isinstance(value, Array):
            yield from value.shape + value.strides
    elif isinstance(value, MaybeUnbound):
        yield value.bound
        yield from _parts(value.value)
    elif isinstance(value, tuple):
        for item in value:
            yield from _parts(item)


def _same_kind(first: Memory, second: Any) -> bool:
    if type(first) is not type(second) or first.dtype != second.dtype:
        return False
    spaces = {first.address.type.space, second.address.type.space}
    if len(spaces) > 1 and "constant" in spaces:
        return False
    return not isinstance(first, Array) or len(first.shape) == len(getattr(second, "shape", ()))


def _conflict(first: Any, second: Any) -> Conflict:
    one, other = describe(first), describe(second)
    if one == other:
        return Conflict(f"{one} that depends on the path taken", "choose at compile time, or use it inside each branch")
    return Conflict(f"{one} on one path and {other} on another", "give it one type on all paths")
