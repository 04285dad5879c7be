"""Random race-free kernels that mean exactly the same in CPython, in the interpreter and on every device.

The documented differences from Python are kept out: narrow arithmetic is cast back at once, no product feeds a sum
that it could fuse with, and floats are clipped before they become integers.
"""

import contextlib
import random
import re
import types
from dataclasses import dataclass

import numpy as np
from language.harness import define

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
FLOATS = ("float16", "float32", "float64")
SUB_GROUP_SIZE = 32


@dataclass
class Program:
    source: str
    dtypes: list[str]
    num_groups: int
    local_size: int
    seed: int
    rows: int  # a group has this many along dimension 1
    uses_groups: bool
    may_fault: bool

    def arguments(self):
        """Fresh, and the same each time. `same` is equal across a group, though the compiler cannot know that."""
        chance, count = np.random.default_rng(self.seed), self.num_groups * self.local_size
        inputs = tuple(_view(chance, _numbers(chance, dtype, (count + 3, 3))) for dtype in self.dtypes)
        outputs = tuple(_view(chance, np.zeros((count, 3), dtype)) for dtype in self.dtypes)
        same = np.repeat(chance.integers(0, 5, self.num_groups, np.int32), self.local_size)
        return inputs, outputs, np.zeros((4, 5), np.int32), same, int(chance.integers(1, 9))

    def launch(self):
        width = self.local_size // self.rows
        sizes = {"global_size": (self.num_groups * width, self.rows), "local_size": (width, self.rows)}
        return {name: size if self.rows > 1 else size[0] for name, size in sizes.items()}

    def free_launch(self):
        """Leaves the local size to the runtime if the kernel does not depend on it."""
        return self.launch() if self.uses_groups else {"global_size": self.launch()["global_size"]}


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


def generate(seed):
    return _Writer(seed).program()


class _Writer:
    """`together` says that the whole group gets here. `loop` is None, or whether the innermost one needs that."""

    def __init__(self, seed):
        self.seed, self.chance = seed, random.Random(seed)
        self.dtypes = [self.chance.choice(kinds) for kinds in (INTEGERS, INTEGERS + FLOATS, ("int32", "float32"))]
        self.local_size = self.chance.choice((1, 3, 7, 16, 32, 33, 40, 64))
        self.synchronises = self.chance.random() < 0.6
        self.uses_groups = self.synchronises or self.chance.random() < 0.3
        self.rows = self.chance.choice([rows for rows in (1, 1, 1, 2, 3, 8, 11) if self.local_size % rows == 0])
        self.may_fault = self.chance.random() < 0.15
        self.returns = self.chance.random() < 0.4
        self.lines, self.depth, self.counters, self.uniform_counters = [], 1, [], []
        self.together, self.loop = True, None

    def program(self):
        self.write_positions()
        self.write("a0, a1, a2 = inputs")
        self.write("w, own = i % 7, nd.private_array(4, a1.dtype)")
        self.write("own[:] = 1")
        for k in range(3):
            self.write(f"v{k} = a{k}[i, {k}]")
        if self.synchronises:
            self.write("tile = nd.local_array(nd.local_size(0) * nd.local_size(1), a2.dtype)")
            self.write("tile[t] = v2")
        self.block(self.chance.randint(4, 8))
        for k in range(3):
            self.write(f"outputs[{k}][i, 0] = v{k}")
        self.write("outputs[0][i, 2] = w % 100")
        source = "\n".join(["def kernel(inputs, outputs, bins, same, n):", *self.lines, ""])
        return Program(
            source,
            self.dtypes,
            self.chance.randint(1, 3),
            self.local_size,
            self.seed,
            self.rows,
            self.uses_groups,
            self.may_fault,
        )

    def write_positions(self):
        if self.rows > 1 and self.uses_groups:
            self.write("t, g = nd.local_id(1) * nd.local_size(0) + nd.local_id(0), nd.group_id(0)")
            self.write(f"i = g * {self.local_size} + t")
        elif self.uses_groups:
            self.write("i, t, g = nd.global_id(0), nd.local_id(0), nd.group_id(0)")
        else:
            self.write("i = nd.global_id(1) * nd.global_size(0) + nd.global_id(0)")
            self.write("t, g = nd.global_id(0), nd.global_id(1)")

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def pick(self, *makers):
        return self.chance.choice(makers)()

    @contextlib.contextmanager
    def inside(self, header, **state):
        self.write(header)
        saved = {name: getattr(self, name) for name in state}
        vars(self).update(state, depth=self.depth + 1)
        yield
        vars(self).update(saved, depth=self.depth - 1)

    def block(self, length=None):
        for _ in range(length or self.chance.randint(1, 3)):
            makers = [self.assignment, self.assignment, self.store, self.atomic, self.leave]
            if self.depth < 4 and len(self.lines) < 45:
                makers += [self.branch, self.branch, self.for_loop, self.while_loop]
            if self.synchronises and self.together:
                makers += [self.exchange, self.collective]
            self.pick(*makers)

    def assignment(self):
        k = self.chance.randrange(4)
        self.write(f"v{k} = {self.number(self.dtypes[k], 3)}" if k < 3 else f"w = ({self.small(2)}) % 23")

    def store(self):
        k = self.chance.randrange(3)
        target = f"own[({self.small(1)}) % 4]" if k == 1 and self.chance.random() < 0.6 else f"outputs[{k}][i, 1]"
        self.write(f"{target} {self.chance.choice(('=', '+='))} {self.number(self.dtypes[k], 2)}")

    def atomic(self):
        row, name = self.chance.choice(list(enumerate(("add", "min", "max", "xor"))))
        self.write(f"nd.atomic.{name}(bins, ({row}, ({self.small(1)}) % 5), {self.number('int32', 1)})")

    def leave(self):
        uniform = self.loop is True
        ways = ["return"] * self.returns + ["break", "continue"] * (self.loop is not None and self.together >= uniform)
        if not ways:
            self.assignment()
            return
        way = self.chance.choice(ways)
        if way == "return":
            self.write(f"if ({self.small(1)}) % 4 == 1: return")
        else:
            self.write(f"if {self.uniform_condition() if uniform else self.condition(1)}: {way}")

    def branch(self):
        uniform = self.chance.random() < 0.35
        headers = ["if {}:", *["elif {}:"] * (self.chance.random() < 0.2), *["else:"] * (self.chance.random() < 0.5)]
        for header in headers:
            test = self.uniform_condition() if uniform else self.condition(2)
            with self.inside(header.format(test), together=self.together and uniform):
                self.block()

    def loop_body(self, header, counter, uniform, first=None):
        together = self.together and uniform and self.synchronises
        uniform_counters = self.uniform_counters + [counter] * together
        state = {"together": together, "loop": together, "uniform_counters": uniform_counters}
        with self.inside(header, counters=[*self.counters, counter], **state):
            if first:
                self.write(first)
            self.block()

    def for_loop(self):
        uniform, counter = self.chance.random() < 0.5, f"k{len(self.lines)}"
        count = f"({self.uniform() if uniform else self.small(1)}) % 4"
        bounds = self.chance.choice(("3", count, f"-1, {count}, 2", f"{count}, 0, -1", f"n, n + {count}"))
        self.loop_body(f"for {counter} in range({bounds}):", counter, uniform)

    def while_loop(self):
        uniform, counter = self.chance.random() < 0.4, f"k{len(self.lines)}"
        self.write(f"{counter} = ({self.uniform() if uniform else self.small(1)}) % 6")
        test = f"{counter} > 0" + ("" if uniform or self.chance.random() < 0.5 else f" and {self.condition(1)}")
        self.loop_body(f"while {test}:", counter, uniform, f"{counter} {self.chance.choice(('//=', '-='))} 2")

    def exchange(self):
        self.write(f"tile[t] = {self.number(self.dtypes[2], 1)}")
        self.write("nd.barrier()")
        self.write(f"v2 = tile[({self.small(1)}) % len(tile)]")
        self.write("nd.barrier()")

    def collective(self):
        k = self.chance.randrange(3)
        if not self.returns and self.local_size % SUB_GROUP_SIZE == 0 and self.chance.random() < 0.6:
            name = self.chance.choice(("shuffle", "shuffle_xor", "shuffle_up", "shuffle_down"))
            self.write(f"v{k} = nd.sub_group.{name}(v{k}, ({self.small(1)}) % 32)")
        else:
            name = self.chance.choice(("sum", "min", "max", "inclusive_sum", "exclusive_sum"))
            self.write(f"w = nd.{self.chance.choice(('group', 'sub_group'))}.{name}({self.small(1)})")
            self.write("w %= 23")

    def uniform(self):
        return self.chance.choice(("g", "n", "g + n", "int(same[i])", "t // 1000 + n", *self.uniform_counters))

    def uniform_condition(self):
        return f"({self.uniform()}) % {self.chance.randint(2, 3)} {self.chance.choice(('==', '!='))} 0"

    def small(self, depth):
        """A Python int that is far from overflowing."""
        if depth == 0:
            return self.chance.choice(("i", "t", "w", "w", "n", "g", str(self.chance.randint(-3, 9)), *self.counters))
        return self.pick(
            lambda: self.small(0),
            lambda: f"({self.small(depth - 1)} {self.chance.choice('+-*&|^')} {self.small(depth - 1)})",
            lambda: (
                f"({self.small(depth - 1)} {self.chance.choice(('//', '%'))} {self.chance.choice((2, 3, -4, 'n'))})"
            ),
            lambda: f"{self.chance.choice(('min', 'max'))}({self.small(depth - 1)}, {self.small(depth - 1)})",
            lambda: f"int({self.number(self.dtypes[0], depth - 1)} % 16)",
        )

    def condition(self, depth):
        dtype, relation = self.chance.choice(self.dtypes), self.chance.choice(("<", "<=", ">", ">=", "==", "!="))
        makers = [
            lambda: f"{self.number(dtype, depth)} {relation} {self.number(dtype, 0)}",
            lambda: f"{self.small(depth)} {relation} {self.small(0)}",
            lambda: f"{self.small(depth)} % 3",
            lambda: f"{self.small(0)} <= {self.small(depth)} < {self.small(0)}",
        ]
        if depth:
            makers.append(lambda: f"(not {self.condition(depth - 1)})")
            for word in ("and", "or"):
                makers.append(lambda word=word: f"({self.condition(depth - 1)} {word} {self.condition(depth - 1)})")
        return self.pick(*makers)

    def number(self, dtype, depth):
        """A NumPy scalar of `dtype`."""
        if depth == 0:
            return self.leaf(dtype)

        def operand():
            return self.number(dtype, self.chance.randrange(depth))

        makers = [
            lambda: self.cast(dtype, depth - 1),
            lambda: f"({operand()} if {self.condition(depth - 1)} else {operand()})",
            lambda: f"{self.chance.choice(('min', 'max', 'np.minimum', 'np.maximum'))}({operand()}, {operand()})",
            lambda: f"np.{dtype}({operand()} {self.chance.choice('+-')} {operand()})",
            lambda: f"np.{dtype}({self.chance.choice(('abs', '-'))}({operand()}))",
        ]
        if dtype in FLOATS:
            makers += [
                lambda: f"abs({operand()} * {operand()})",
                lambda: f"({operand()} / (abs({operand()}) + 0.3))",
                lambda: f"np.{self.chance.choice(('sqrt', 'floor', 'rint'))}({operand()})",
            ]
        else:
            makers += [
                lambda: f"np.{dtype}({operand()} {self.chance.choice('**&|^')} {operand()})",
                lambda: f"np.{dtype}({operand()} {self.chance.choice(('//', '%'))} ({operand()} | 1))",
                lambda: f"np.{dtype}({operand()} {self.chance.choice(('<<', '>>'))} ({operand()} % 70))",
            ]
        return self.pick(*makers)

    def leaf(self, dtype):
        ks = [k for k in range(3) if self.dtypes[k] == dtype]
        if not ks:
            return self.cast(dtype, 0)
        k, offset = self.chance.choice(ks), self.chance.randint(-2, 5)
        return self.pick(
            lambda: f"v{k}",
            lambda: f"v{k}",
            lambda: f"own[{self.small(0)} % 4]" if k == 1 else f"outputs[{k}][i, 1]",
            lambda: f"a{k}[{self.small(0)} % len(a{k}), -1]",
            lambda: f"(a{k}[i + {offset}][1] if 0 <= i + {offset} < len(a{k}) else v{k})",
            lambda: f"np.{dtype}({self.chance.randint(0, 100)})",
            lambda: f"a{k}[i + {abs(offset) if self.may_fault else offset % 4}, 0]",
        )

    def cast(self, dtype, depth):
        source = self.chance.choice([*self.dtypes, None])
        if source is None:
            return f"np.{dtype}(np.int64({self.small(depth)}))"
        value = self.number(source, depth)
        if source in FLOATS and dtype in INTEGERS:
            value = f"np.fmin(np.fmax({value}, 0), 100)"
        return f"np.{dtype}({value})"


def run_in_python(program, arguments):
    """Each item is a generator that stops at every barrier and collective."""
    source = re.sub(r"nd\.(barrier|\w*group\.\w+)\(", r"yield ('\1', ", program.source) + "    yield 'end',\n"
    for group in range(program.num_groups):
        kernel = define(source, nd=None)
        tile = np.zeros(program.local_size, program.dtypes[2])
        items = {t: _item(kernel, program, group, t, tile)(*arguments) for t in range(program.local_size)}
        requests = dict.fromkeys(items)
        while requests:
            replies, requests = {t: _reply(t, requests) for t in requests}, {}
            for t, reply in replies.items():
                with np.errstate(all="ignore"), contextlib.suppress(StopIteration):
                    requests[t] = items[t].send(reply)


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
