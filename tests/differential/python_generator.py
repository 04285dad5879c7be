"""Random race-free kernels that mean exactly the same in CPython, in the interpreter and on every device.

The documented differences from Python are kept out: narrow arithmetic is cast back at once, no product feeds a sum
that it could fuse with, and floats are clipped before they become integers. The kernel stays right without any
statement that is not marked `keep`.
"""

import contextlib
import random

from differential.python_program import FLOATS, INTEGERS, SUB_GROUP_SIZE, Program, Scalars
from differential.walks import write_walk


def generate(seed):
    return _Writer(seed).program()


class _Writer:
    """`together` says that the whole group gets here. `loop` is None, or whether the innermost one needs that."""

    def __init__(self, seed):
        self.seed, chance = seed, random.Random(seed)
        self.chance = chance
        self.dtypes = [chance.choice(kinds) for kinds in (INTEGERS, INTEGERS + FLOATS, ("int32", "float32"))]
        self.local_size, self.num_groups = chance.choice((1, 3, 7, 16, 32, 33, 40, 64)), chance.randint(1, 3)
        if self.local_size > 16 and chance.random() < 0.6:  # The interpreter's time is by the item.
            self.num_groups = 1
        self.walks, self.aliases, self.records = (chance.random() < odds for odds in (0.55, 0.3, 0.2))
        self.synchronises = chance.random() < (0.25 if self.walks else 0.6)
        self.uses_groups = self.synchronises or chance.random() < 0.3
        self.rows = chance.choice([rows for rows in (1, 1, 1, 2, 3, 8, 11) if self.local_size % rows == 0])
        self.may_fault = chance.random() < (0.3 if self.walks else 0.15)
        self.returns = chance.random() < 0.4
        self.most_lines = chance.choice((8, 8, 12, 12, 20, 40))
        step, divisor = (chance.choice(sizes) * chance.choice((1, 1, -1)) for sizes in ((1, 1, 2, 3), (1, 2, 3, 8, 13)))
        divisor *= not (self.may_fault and chance.random() < 0.15)
        big = chance.choice((2**16, 2**30, 2**31, 2**31, -(2**31), 2**32)) + chance.randint(-9, 3)
        self.scalars = Scalars(chance.randint(1, 8), chance.randint(-3, 3), chance.randint(0, 20), step, divisor, big)
        self.grid_shape = tuple(chance.randint(6, 40 + self.local_size * self.num_groups) for _ in range(2))
        self.table_width = chance.randint(4, 24)
        self.lines, self.depth, self.counters, self.uniform_counters = [], 1, [], []
        self.together, self.loop = True, None

    def program(self):
        opening = [f"    {line}  # keep" for line in self.opening()]
        if self.walks and self.chance.random() < 0.7:
            write_walk(self)
        self.block(self.chance.randint(1, 2 + self.most_lines // 7))
        for k in range(3):
            self.write(f"outputs[{k}][i, 0] = v{k}")
        self.write("outputs[0][i, 2] = w % 100")
        head = f"def kernel(inputs, outputs, bins, same, grid, table, twin, records, {', '.join(Scalars._fields)}):"
        return Program(
            source="\n".join([head, *opening, *self.lines, ""]),
            dtypes=self.dtypes,
            num_groups=self.num_groups,
            local_size=self.local_size,
            rows=self.rows,
            grid_shape=self.grid_shape,
            table_width=self.table_width,
            scalars=self.scalars,
            seed=self.seed,
            uses_groups=self.uses_groups,
            synchronises=self.synchronises,
            aliases=self.aliases,
            may_fault=self.may_fault,
        )

    def opening(self):
        if self.rows > 1 and self.uses_groups:
            yield "t, g = nd.local_id(1) * nd.local_size(0) + nd.local_id(0), nd.group_id(0)"
            yield f"i = g * {self.local_size} + t"
        elif self.uses_groups:
            yield "i, t, g = nd.global_id(0), nd.local_id(0), nd.group_id(0)"
        else:
            yield "i = nd.global_id(1) * nd.global_size(0) + nd.global_id(0)"
            yield "t, g = nd.global_id(0), nd.global_id(1)"
        yield "a0, a1, a2 = inputs"
        yield "w, own = i % 7, nd.private_array(4, a1.dtype)"
        yield "own[:] = 1"
        yield "v0, v1, v2 = a0[i, 0], a1[i, 1], a2[i, 2]"
        if self.synchronises:
            yield "tile = nd.local_array(nd.local_size(0) * nd.local_size(1), a2.dtype)"
            yield "tile[t] = v2"

    def positions(self):
        """The values of `i`, `t` and `g` in each item."""
        count = self.local_size * self.num_groups
        width = self.local_size if self.uses_groups else count // self.rows
        return [{"i": i, "t": i % width, "g": i // width} for i in range(count)]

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
            if self.depth < 4 and len(self.lines) < self.most_lines:
                makers += [self.branch, self.branch, self.for_loop, self.while_loop]
                makers += [lambda: write_walk(self)] * 2 * (self.walks and not self.counters)
            if self.synchronises and self.together:
                makers += [self.exchange, self.collective]
            self.pick(*makers)

    def assignment(self):
        k = self.chance.randrange(4)
        self.write(f"v{k} = {self.number(self.dtypes[k], 3)}" if k < 3 else f"w = ({self.small(2)}) % 23")

    def store(self):
        k = self.chance.randrange(3)
        self.write(f"{self.element(k)} {self.chance.choice(('=', '+='))} {self.number(self.dtypes[k], 2)}")

    def element(self, k):
        """Memory of `dtypes[k]` that only this item reads and writes."""
        choices = [f"outputs[{k}][i, 1]"] + [f"records[i]['f{k}']"] * 3 * self.records
        if k == 1:
            choices.append(f"own[{self.small(0)} % 4]")
        if k == 2 and self.aliases:
            choices += [f"{array}[i, {self.chance.choice((0, 1, 3, 'n % 3'))}]" for array in ("table", "twin") * 2]
        return self.chance.choice(choices)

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
        self.loop_body(f"while {test}:", counter, uniform, f"{counter} {self.chance.choice(('//=', '-='))} 2  # keep")

    def exchange(self):
        value, place = self.number(self.dtypes[2], 1), self.small(1)
        self.write(f"tile[t] = {value}; nd.barrier(); v2 = tile[({place}) % len(tile)]; nd.barrier()")

    def collective(self):
        k = self.chance.randrange(3)
        if not self.returns and self.local_size % SUB_GROUP_SIZE == 0 and self.chance.random() < 0.6:
            name = self.chance.choice(("shuffle", "shuffle_xor", "shuffle_up", "shuffle_down"))
            self.write(f"v{k} = nd.sub_group.{name}(v{k}, ({self.small(1)}) % 32)")
        else:
            name = self.chance.choice(("sum", "min", "max", "inclusive_sum", "exclusive_sum"))
            self.write(f"w = nd.{self.chance.choice(('group', 'sub_group'))}.{name}({self.small(1)}); w %= 23")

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
            lambda: f"({self.small(depth - 1)} {self.chance.choice(('//', '%'))} {self.divisor()})",
            lambda: f"{self.chance.choice(('min', 'max'))}({self.small(depth - 1)}, {self.small(depth - 1)})",
            lambda: (
                f"(({self.small(0)} {self.chance.choice('+-*')} big) {self.chance.choice(('% 29', '>> 31', '// big'))})"
            ),
            lambda: f"int({self.number(self.dtypes[0], depth - 1)} % 16)",
        )

    def divisor(self):
        return self.chance.choice((2, 3, -4, "n", "divisor", "divisor", "(t - 9 | 1)"))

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
                lambda: f"np.maximum({operand()} * {operand()}, np.{dtype}(-1e30))",  # keeps it from fusing
                lambda: f"({operand()} / (abs({operand()}) + 0.3))",
                lambda: f"np.{self.chance.choice(('sqrt', 'floor', 'rint'))}({operand()})",
            ]
        else:
            makers += [
                lambda: f"np.{dtype}({operand()} {self.chance.choice('**&|^')} {operand()})",
                lambda: f"np.{dtype}({operand()} {self.chance.choice(('//', '%'))} ({operand()} | 1))",
                lambda: f"np.{dtype}({operand()} {self.chance.choice(('//', '%'))} np.{dtype}(np.int64(divisor)))",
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
            lambda: self.element(k),
            lambda: f"a{k}[{self.small(0)} % len(a{k}), -1]",
            lambda: f"(a{k}[i + {offset}][1] if 0 <= i + {offset} < len(a{k}) else v{k})",
            lambda: f"a{k}[min(max({self.small(1)}, 0), len(a{k}) - 1), 1]",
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
