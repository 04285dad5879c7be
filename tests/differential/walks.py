"""Counting loops over 2-D arrays, for generated Python kernels: those whose checks the compiler moves or removes.

The writer works out every value of each index, and places them against an edge of the array. Some go just over it,
in an iteration that faults or that a test skips.
"""

import contextlib

_MOST_TRIPS = 900  # of all items together, for the interpreter's sake
_RANGES = (
    "high", "n", "5", "low, high", "low, high, 2", "high, low, -1", "t % 4, high", "n, n + 17", "-n, n + 1",
    "low, high, abs(step)", "low * step, high * step, step", "n, n + 4 * step, step", "i, i + n", "t % 8",
    "table.shape[1]", "max(i - n, 0), min(i + n, high)", "big - 3, big + 5", "0, 3 * big, big",
)  # fmt: skip
_BENDS = (
    "({}) // 2", "({}) // -n", "(({}) >> 1)", "(({}) & 7)", "(({}) | 1)", "(({}) ^ t)", "({}) % n", "({}) % -3",
    "({} + n) % (n + high)", "abs({})", "({}) % 9 * t", "(({}) if t & 1 else n)", "({} + big)", "({}) * low",
)  # fmt: skip


def write_walk(writer):
    _Walk(writer).write()


class _Walk:
    """`states` holds the values of the names in each iteration of each item."""

    def __init__(self, writer):
        self.writer, self.chance, self.counters = writer, writer.chance, []
        self.states = [writer.scalars._asdict() | position for position in writer.positions()]
        self.guards = []

    def write(self):
        with contextlib.ExitStack() as blocks:
            for _ in range(self.chance.choice((1, 1, 2))):
                self.open_loop(blocks)
            for _ in range(self.chance.choice((1, 1, 2))):
                self.write_statement()

    def values(self, expression):
        code = compile(expression.replace("table.shape[1]", str(self.writer.table_width)), "<walk>", "eval")
        return [eval(code, {}, state) for state in self.states]

    def open_loop(self, blocks):
        writer, counter = self.writer, f"k{len(self.writer.lines)}"
        inner = [text.format(*self.counters) for text in ("{}", "{} % 4, 6", "{0}, {0} + 3") if self.counters]
        bounds = self.chance.choice((*_RANGES, *inner))
        if sum(map(len, self.values(f"range({bounds})"))) > _MOST_TRIPS:
            bounds = self.chance.choice(("2", "low, low + 3"))
        trips = zip(self.states, self.values(f"range({bounds})"), strict=True)
        self.states = [state | {counter: value} for state, values in trips for value in values]
        self.counters.append(counter)
        leave = None
        if bounds in ("high", "low, high", "low, high, 2", "t % 4, high") and self.chance.random() < 0.25:
            bounds, leave = bounds.replace("high", "huge"), f"if {counter} >= high: break  # keep"
        header = f"for {counter} in range({bounds}):"
        small = [counter] * all(abs(value) < 1000 for value in self.values(counter))
        blocks.enter_context(writer.inside(header, counters=writer.counters + small, together=False, loop=False))
        if leave:
            writer.write(leave)

    def write_statement(self):
        writer, self.guards = self.writer, []
        value = self.element()
        if self.chance.random() < 0.3:
            value = f"np.{writer.dtypes[2]}({value} - {self.element()})"
        statement = self.chance.choice((self.sum, self.sum, self.accumulate, self.store))(value)
        if not self.guards:
            writer.write(statement)
        elif self.chance.random() < 0.4:
            writer.write(f"if {' and '.join(self.guards)}: {statement}")
        else:
            writer.write(f"if not ({' and '.join(self.guards)}): {self.chance.choice(('break', 'continue'))}  # keep")
            writer.write(statement)
        if self.chance.random() < 0.15:
            writer.write(f"if {writer.condition(0)}: {self.chance.choice(('break', 'continue'))}")

    def sum(self, value):
        return f"v2 = np.{self.writer.dtypes[2]}({value} {self.chance.choice('+-')} v2)"

    def accumulate(self, value):
        target = self.chance.choice(("outputs[2][i, 1]", "table[i, 1]", "table[i, n % 4]"))
        return f"{target} += {value}"

    def store(self, value):
        return f"table[i, {self.index('table', 1, self.writer.table_width)}] {self.chance.choice(('=', '+='))} {value}"

    def element(self):
        if self.chance.random() < (0.5 if self.writer.aliases else 0.15):
            return f"twin[i, {self.index('twin', 1, self.writer.table_width)}]"
        return f"grid[{', '.join(self.index('grid', *axis) for axis in enumerate(self.writer.grid_shape))}]"

    def affine(self):
        terms = [*self.counters * 3, "i", "t", "g", "low", *(f"{counter} * step" for counter in self.counters)]
        chosen = self.chance.sample(terms, self.chance.choice((1, 1, 2, 2, 3)))
        factors = ("+ ", "+ ", "+ ", "+ ", "- ", "+ 2 * ", "- 3 * ")
        text = " ".join(self.chance.choice(factors) + term for term in chosen).removeprefix("+ ")
        return self.chance.choice(_BENDS).format(text) if self.chance.random() < 0.25 else text

    def index(self, array, axis, size):
        """Within `size`, unless the kernel may fault or `guards` keep the access from happening."""
        chance, text, extent = self.chance, self.affine(), f"{array}.shape[{axis}]"
        values = self.values(text) or [0]
        is_guarded = chance.random() < 0.3 or max(values) - min(values) >= size
        excess = chance.randint(1, 2) if is_guarded or (self.writer.may_fault and chance.random() < 0.3) else 0
        offset = chance.choice((-min(values) - excess, size - 1 - max(values) + excess))
        text = f"{text} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else text
        if not is_guarded:
            return text
        forms = [f"min(max({text}, 0), {extent} - 1)", f"max(min({text}, {extent} - 1), 0)", f"({text}) % {extent}"]
        if abs(self.writer.scalars.divisor) <= size:
            forms.append(f"abs(({text}) % divisor)")
        if self.writer.may_fault:
            forms += [f"min({text}, {extent} - 1)", f"min(max({text}, 0), {extent})", f"({text}) // divisor"]
        if chance.random() < 0.5:
            return chance.choice(forms)
        self.guards.append(f"0 <= {text} < {extent}")
        return text
