"""A generated Python kernel with its arguments, and what CPython makes of it."""

import contextlib
import re
import traceback
import types
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from language.harness import define, interpreted

import ndrange as nd

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
FLOATS = ("float16", "float32", "float64")
SUB_GROUP_SIZE = 32


class Scalars(NamedTuple):
    n: int
    low: int
    high: int
    step: int
    divisor: int
    big: int  # near a limit of 32 bits
    huge: int = 2**62 + 5


@dataclass
class Program:
    source: str
    dtypes: list[str]
    num_groups: int
    local_size: int
    rows: int  # a group has this many along dimension 1
    grid_shape: tuple[int, int]
    table_width: int
    scalars: Scalars
    seed: int
    uses_groups: bool
    synchronises: bool
    aliases: bool  # `twin` is a view of `table`, row for row
    may_fault: bool

    language = "python"

    def arguments(self):
        """Fresh, and the same each time. `same` is equal across a group, though the compiler cannot know that."""
        count = self.num_groups * self.local_size
        chance, layouts = np.random.default_rng(self.seed).spawn(2)
        inputs = tuple(_view(layouts, _numbers(chance, dtype, (count + 3, 3))) for dtype in self.dtypes)
        outputs = tuple(_view(layouts, np.zeros((count, 3), dtype)) for dtype in self.dtypes)
        same = np.repeat(chance.integers(0, 5, self.num_groups, np.int32), self.local_size)
        shapes = self.grid_shape, (count, self.table_width)
        grid, table = (_view(layouts, chance.integers(-99, 99, shape).astype(self.dtypes[2])) for shape in shapes)
        twin = [table, table, table[:, ::-1]][layouts.integers(3)] if self.aliases else table.copy()
        records = np.ones(count, np.dtype(",".join(self.dtypes), align=bool(layouts.integers(2))))
        return inputs, outputs, np.zeros((4, 5), np.int32), same, grid, table, twin, records, *self.scalars

    def results(self, arguments):
        _, outputs, bins, _, _, table, twin, records, *_ = arguments
        fields = {f"records['f{k}']": records[f"f{k}"] for k in range(3)}
        return {f"outputs[{k}]": outputs[k] for k in range(3)} | fields | {"bins": bins, "table": table, "twin": twin}

    def sizes(self):
        width = self.local_size // self.rows
        sizes = {"global_size": (self.num_groups * width, self.rows), "local_size": (width, self.rows)}
        return {name: size if self.rows > 1 else size[0] for name, size in sizes.items()}

    def interpret(self, arguments):
        interpreted(define(self.source), *arguments, **self.sizes())

    def launcher(self, queue):
        """Leaves the local size to the runtime if the kernel does not depend on it."""
        sizes = self.sizes() if self.uses_groups else {"global_size": self.sizes()["global_size"]}
        kernel = nd.kernel(define(self.source))
        return lambda arguments: kernel(*arguments, queue=queue, **sizes)

    def milder(self):
        """The same kernel with arguments that let a launch assume more: larger arrays, or fewer trips."""
        if self.seed % 3 == 0:
            return replace(self, scalars=Scalars(n=1, low=0, high=1, step=1, divisor=1, big=9))
        rows, columns = self.grid_shape
        return replace(self, grid_shape=(rows + 4, columns + 4), table_width=self.table_width + 4)

    def run_in_python(self, arguments):
        kernel = self._as_generator()
        for group in range(self.num_groups):
            tile = np.zeros(self.local_size, self.dtypes[2])
            items = {t: _item(kernel, self, group, t, tile)(*_strict(arguments)) for t in range(self.local_size)}
            requests = dict.fromkeys(items)
            while requests:
                replies, requests = {t: _reply(t, requests) for t in requests}, {}
                for t, reply in replies.items():
                    with contextlib.suppress(StopIteration), np.errstate(all="ignore"):
                        requests[t] = items[t].send(reply)

    def check_fault(self, fault):
        """Which item reports is open, but it must be the first fault that this item has in Python."""
        if self.synchronises:
            return
        (x, y, *_), width = (*fault.work_item, 0), self.local_size // self.rows
        item = _item(self._as_generator(), self, x // width, y * width + x % width, None)
        try:
            with np.errstate(all="ignore"):
                next(item(*_strict(self.arguments())))
        except (IndexError, ZeroDivisionError) as error:
            line = next(frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.name == "kernel")
            assert fault.line == line, f"in Python this item fails in line {line}, not as: {fault}"
            if isinstance(error, _BadIndex):
                assert fault.index in (None, error.args), f"in Python the index is {error.args}, not as in: {fault}"
        else:
            raise AssertionError(f"in Python this item has no fault: {fault}")

    def _as_generator(self):
        """The kernel as a function that stops at every barrier and collective."""
        source = re.sub(r"nd\.(barrier|\w*group\.\w+)\(", r"yield ('\1', ", self.source)
        source = re.sub(r"(//|%) (np\.\w+)\(np.int64\(divisor\)\)", r"\1 \2(np.int64(divisor or 1 // 0))", source)
        return define(source + "    yield 'end',\n", nd=None)


class _BadIndex(IndexError):
    pass


class _Strict:
    """An array that takes no negative index, as a kernel takes no computed one."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __getitem__(self, index):
        return self.array[self._checked(index)]

    def __setitem__(self, index, value):
        self.array[self._checked(index)] = value

    def _checked(self, index):
        if not all(0 <= place < extent for place, extent in zip(index, self.shape, strict=True)):
            raise _BadIndex(*index)
        return index


def _strict(arguments):
    return *arguments[:4], *map(_Strict, arguments[4:7]), *arguments[7:]


def _numbers(chance, dtype, shape):
    if dtype in FLOATS:
        special = chance.choice([0, 1, np.inf, np.nan], shape)
        return np.where(chance.random(shape) < 0.05, special, chance.normal(0, 20, shape)).astype(dtype)
    wild = chance.integers(0, 2**64, shape, np.uint64).astype(dtype)
    return np.where(chance.random(shape) < 0.5, wild, chance.integers(-3, 12, shape).astype(dtype))


def _view(chance, array):
    """The same numbers in one of several layouts."""
    rows, columns = array.shape
    room = np.zeros((2 * rows, 2 * columns), array.dtype)
    view = [array, array, np.asfortranarray(array), room[:rows, :columns], room[::-2, ::2]][chance.integers(5)]
    view[:] = array
    return view


def _item(kernel, program, group, t, tile):
    def update(function):
        return lambda array, index, value: array.__setitem__(index, function(array[index], value))

    updates = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}
    width = program.local_size // program.rows
    names = types.SimpleNamespace(
        global_id=(group * width + t % width, t // width).__getitem__,
        global_size=(program.num_groups * width, program.rows).__getitem__,
        local_id=(t % width, t // width).__getitem__,
        group_id=lambda _: group,
        local_size=(width, program.rows).__getitem__,
        local_array=lambda *_: tile,
        private_array=np.zeros,
        atomic=types.SimpleNamespace(**{name: update(function) for name, function in updates.items()}),
    )
    return types.FunctionType(kernel.__code__, {"np": np, "nd": names})


def _reply(t, requests):
    if requests[t] is None or len(requests[t]) == 1:
        return None
    scope, name = requests[t][0].split(".")
    first, lane = t - t % SUB_GROUP_SIZE, t % SUB_GROUP_SIZE
    if name.startswith("shuffle"):
        by = requests[t][2]
        source = {"shuffle": by, "shuffle_xor": lane ^ by, "shuffle_up": lane - by, "shuffle_down": lane + by}[name]
        return requests[first + source if 0 <= source < SUB_GROUP_SIZE else t][1]
    members = [other for other in requests if scope == "group" or first <= other < first + SUB_GROUP_SIZE]
    last = {"inclusive_sum": t, "exclusive_sum": t - 1}.get(name, max(members))
    return {"min": min, "max": max}.get(name, sum)(requests[other][1] for other in members if other <= last)
