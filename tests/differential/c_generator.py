"""Random race-free OpenCL C kernels that stress the vectorizer: index patterns, divergence, barriers and goto.

Each statement is a line, or a line that opens a block, and the kernel stays right without any of those that
are not marked `keep`.
"""

import functools
import math
import random
from dataclasses import dataclass, replace

import numpy as np

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.frontends.clang import translate
from ndrange.ir.interpreter import interpret

OPTIONS = "-cl-std=CL3.0 -w"
REACH = 1 << 15  # `in` points to the middle of twice this many elements
PLANES = 24
LOCAL_SIZES = [
    (1,), (7,), (16,), (32,), (33,), (64,), (96,), (100,), (128,), (4, 4), (8, 8), (16, 8), (32, 2), (5, 3), (10, 6),
    (1, 48), (24, 2), (4, 4, 4), (8, 2, 3), (3, 3, 3), (3, 5, 3), (6, 7), (4, 13), (12, 5), (2, 3, 7), (8, 9),
]  # fmt: skip
RECORD = np.dtype([("tag", "u1"), ("part", "i2"), ("word", "u4"), ("wide", "u8"), ("pair", "i1", 2)], align=True)
PRELUDE = """\
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
typedef struct { uchar tag; short part; uint word; ulong wide; char pair[2]; } Record;
static Record mixed(Record r, uint x) { if (x & 1) return r; r.part = r.tag++; r.wide += x; return r; }
static void update(Record *r, uint x) { r->pair[x & 1] = r->word; r->word ^= x; }
kernel void generated(global uint *out, global const uint *start, global uint *sums, global uint *left,
    global uint *right, global Record *records, int p, int q, int s, uint big, Record given) {"""


@functools.cache
def _table():
    return np.random.default_rng(0).integers(0, 2**32, 2 * REACH, np.uint32)


@dataclass
class Program:
    source: str
    global_size: tuple
    local_size: tuple
    global_offset: tuple
    scalars: tuple
    shift: int | None  # `right` starts so many elements into `left`, or is another array

    language = "c"
    may_fault = False

    def arguments(self):
        """Fresh, and the same each time."""
        items = math.prod(self.global_size)
        left = _table()[: 4 * items].copy()
        right = left.copy() if self.shift is None else left[self.shift :]
        records = _table().view(np.uint8)[: (items + 1) * RECORD.itemsize].copy().view(RECORD)
        out, sums = np.zeros(PLANES * (items + 64), np.uint32), np.zeros(24, np.uint32)
        return [out, _table(), sums, left, right, records[:-1], *self.scalars, records[-1]]

    def results(self, arguments):
        return dict(zip(("out", "in", "sums", "left", "right", "records"), arguments, strict=False))

    def sizes(self):
        return {"global_size": self.global_size, "local_size": self.local_size, "global_offset": self.global_offset}

    def module(self):
        return translate(self.source, language="opencl", options=OPTIONS).module

    def parameters(self, arguments):
        """Those of the IR, where a struct is its scalars."""
        *others, given = arguments
        return [*others, *given.item()[:-1], *given["pair"].tolist()]

    def interpret(self, arguments):
        module = self.module()
        link_library(module)
        interpret(module, "generated", self.parameters(arguments), **self.sizes())

    def launcher(self, queue):
        kernel = nd.Program.from_source(self.source, options=OPTIONS).kernel("generated")
        return lambda arguments: kernel(*arguments, queue=queue, **self.sizes())

    def milder(self):
        """The same kernel with arguments that let a launch assume more."""
        return replace(self, scalars=(1, 1, 1, 5), shift=None if self.scalars[0] % 2 else self.shift)


def generate(seed):
    return _Writer(seed).program()


class _Writer:
    """`together` says that the whole group gets to a statement, and `in_loop` that it may leave a loop."""

    def __init__(self, seed):
        pick = self.random = random.Random(seed)
        self.local = pick.choice(LOCAL_SIZES)
        self.size = math.prod(self.local)
        self.groups = (pick.randint(1, 3), pick.randint(1, 2), 1)[: len(self.local)]
        if self.size > 40 and pick.random() < 0.7:  # The interpreter's time is by the item.
            self.groups = (1,) * len(self.local)
        self.items = self.size * math.prod(self.groups)
        self.grouped = pick.random() < 0.65
        self.collective = self.grouped and pick.random() < 0.3
        self.jumps, self.narrow, self.structs, self.aliases = (pick.random() < odds for odds in (0.15, 0.3, 0.25, 0.35))
        self.in_planes = pick.random() < 0.5  # the layout of `left` and `right`
        self.most_lines = pick.choice([4, 4, 8, 8, 16, 40])
        self.indices = [("p", 40), ("q", 9), ("s", 7), ("me", self.items)]  # signed, with a bound on their magnitude
        self.indices += [(f"(int)get_global_id({d})", 400) for d in range(len(self.local))]
        if self.grouped:
            self.indices += [("t", self.size), *((f"(int)get_local_id({d})", n) for d, n in enumerate(self.local))]
        self.names = self.planes = self.lines = 0

    def program(self):
        pick = self.random
        offset = tuple(pick.choice([0] * 8 + [3, 16]) for _ in self.local)
        body = self.block(depth=0, together=True, in_loop=False, length=pick.randint(2, 3 + self.most_lines // 6))
        kept = [f"{line} // keep" for line in self.opening()], [f"{line} // keep" for line in self.closing()]
        source = "\n".join([PRELUDE, *kept[0], body, *kept[1], "}"])
        sizes = tuple(extent * count for extent, count in zip(self.local, self.groups, strict=True))
        big = (pick.choice([64, 2**30, 2**31, 2**31, 2**32]) + pick.randint(-40, 3)) % 2**32
        scalars = pick.randint(0, 40), pick.randint(1, 9), pick.randint(1, 7) * pick.choice([1, -1]), big
        shift = pick.choice([None, 0, self.items if self.in_planes else 1]) if self.aliases else None
        return Program(source, sizes, self.local, offset, scalars, shift)

    def opening(self):
        linear = "{1} + get_{0}_size(0) * ({2} + get_{0}_size(1) * {3})"
        places = (f"(get_global_id({d}) - get_global_offset({d}))" for d in range(3))
        yield f"global const uint *in = start + {REACH};"
        yield f"int me = {linear.format('global', *places)};"
        yield "uint a = me, b = p, c = 7, own[4] = {1, 2, 3, 4}; ulong w = q;"
        if self.grouped:
            yield f"int t = {linear.format('local', *(f'get_local_id({d})' for d in range(3)))};"
            yield f"local uint tile[{self.size}]; tile[t] = t; BARRIER"
        if self.narrow:
            yield "uchar u = me * 9; char d = p * 5; short h = -me;"
        if self.structs:
            yield "Record r = given;"

    def closing(self):
        if self.narrow:
            yield "c += u + d * 3 + h * 5;"
        if self.structs:
            yield "w ^= r.tag + r.part + r.word + r.wide + r.pair[0] - r.pair[1];"
        yield "out[me] = a ^ b * 3 ^ c * 5 ^ w ^ w >> 32 ^ own[a & 3];"

    def index(self, depth=2):
        pick = self.random
        if depth == 0 or pick.random() < 0.2:
            return pick.choice(self.indices)
        (x, m), (y, n) = self.index(depth - 1), self.index(depth - 1)
        k, power = pick.choice([1, 2, 3, 4, 5, 16, 33]), 1 << pick.randint(0, 7)
        text, bound = pick.choice([
            (f"({x} + {y})", m + n), (f"({x} - {y})", m + n), (f"({x} * {k})", m * k), (f"({x} - {k})", m + k),
            (f"({k} - {x})", m + k), (f"({x} * q + {y})", m * 9 + n), (f"({x} ^ {power})", 2 * m + 2 * power),
            (f"({x} & {power - 1})", power), (f"({x} & ~{power - 1})", m + power), (f"({x} | {k})", 2 * m + 2 * k),
            (f"({x} >> {pick.randint(1, 5)})", m), (f"({x} / {power})", m), (f"({x} % {power})", power),
            (f"({x} / (p + 1))", m), (f"({x} % (p + 20))", 60), (f"min({x}, {y})", max(m, n)),
            (f"({x} ^ q)", 2 * m + 18), (f"({x} / s)", m), (f"({x} % s)", 7), (f"min(max({x}, -1), p - 1)", 40),
            (f"(int)(({x} + big) >> 27)", 32), (f"(int)(({x} + big) % (p + 30))", 70), (f"((int)({x} + big) >> 28)", 8),
            (f"(int)((uint){x} % (p + 20))", 60), (f"(int)(({x} * big) / 0x4000000)", 64),
            (f"max({x}, 0)", m), (f"(int)(uchar)({x} + 200)", 255), (f"(int)(char)({x} + 100)", 128),
            (f"({self.test(0)} ? {x} : {y})", max(m, n)), (f"(int)((uint){x} - {k}u)", m + k), (f"(int)(a & {k})", k),
        ])  # fmt: skip
        return (text, bound) if bound < REACH // 4 else (x, m)

    def value(self, depth=2):
        pick = self.random
        if depth == 0:
            return pick.choice(
                [f"(uint){self.variable()}"] * 3 + [f"{pick.getrandbits(32)}u", f"(uint){self.index(1)[0]}"]
            )
        x, y, (i, _) = self.value(depth - 1), self.value(depth - 1), self.index(pick.choice([0, 1, 2, 2]))
        narrow = pick.choice(["uchar", "short", "ulong"])
        return pick.choice([
            f"in[{i}]", f"in[{i}]", f"in[(long){i} + 1]", f"(in - {REACH // 2})[(uint){i} + {REACH // 2}u]",
            f"(uint)((global const {narrow} *)in)[{i}]", f"({x} {pick.choice('+-*^&|')} {y})", f"({x} >> {y})",
            f"({x} {pick.choice('/%')} ({y} | 1))", f"(uint)((int){x} / (int)({y} % 1000 + 1))", f"own[{i} & 3]",
            f"(uint)(((ulong)(uint){i} * 3) >> 20)", f"(uint)((long)(int)((uint){i} + 0x7fffffe0u) >> 8)",
            self.neighbours(i, narrow), self.neighbours(f"me * {pick.randint(2, 6)}", "uint"),
            f"(uint)((float)({x} & 0xffff) * 0.5f)", f"min({x}, {y})", f"({self.test(0)} ? {x} : {y})",
        ])  # fmt: skip

    def variable(self):
        """What only this item reads and writes."""
        pick = self.random
        choices = ["a", "b", "c", "a", "b", "w"] + ["u", "d", "h"] * 2 * self.narrow
        if self.structs:
            members = ["tag", "part", "word", "wide", "pair[1]", "pair[a & 1]"]
            choices += [f"{record}.{pick.choice(members)}" for record in ("r", "r", "records[me]", "records[me]")]
        if self.aliases:
            choices += [self.element() for _ in range(4)]
            choices.append(f"((global {pick.choice(['uchar', 'short'])} *)&{self.element()})[{pick.choice('01q')} & 1]")
        return pick.choice(choices)

    def element(self):
        array, k = self.random.choice(["left", "right"]), self.random.choice(["0", "0", "1", "2", "(q & 1)", "(b & 1)"])
        return f"{array}[me + {k} * {self.items}]" if self.in_planes else f"{array}[4 * me + {k}]"

    def neighbours(self, index, element):
        offsets = self.random.sample(range(-1, 5), self.random.randint(2, 6))
        return "(" + " + ".join(f"(uint)((global const {element} *)in)[{index} + {k}] * {k + 2}" for k in offsets) + ")"

    def test(self, depth=1):
        pick = self.random
        if depth and pick.random() < 0.3:
            return f"({self.test(depth - 1)} {pick.choice(['&&', '||'])} {self.test(depth - 1)})"
        relation, limit = pick.choice(["<", "<=", ">", ">=", "==", "!="]), pick.choice([0, 1, 15, 16, 31, 32, 63, 64])
        x, y = self.index(depth)[0], self.index(depth)[0]
        return pick.choice([
            f"({x} {relation} {y})", f"({x} {relation} {limit})", f"((uint){x} {relation} {limit}u)", "(p & 1)",
            f"({x} + big {relation} big)", f"((int)({x} + big) {relation} 0)",
            f"({self.value(depth)} & {pick.choice([1, 3, 8])})",
        ])  # fmt: skip

    def block(self, depth, together, in_loop, length=0):
        count = length or self.random.randint(1, 3)
        known = len(self.indices)
        text = "\n".join(self.statement(depth, together, in_loop) for _ in range(count))
        del self.indices[known:]
        return "{\n" + text + "\n}"

    def statement(self, depth, together, in_loop):
        self.lines += 1
        kinds = [self.assign] * 3 + [self.store, self.name_index, self.atomic] + [self.walk_row] * (depth < 2)
        kinds += [self.record] * 2 * self.structs + [self.narrow_arithmetic] * 2 * self.narrow
        nests = depth < 3 and self.lines < self.most_lines
        kinds += [self.branch, self.branch, self.loop, self.loop, self.switch] * nests
        kinds += [self.leave] * (depth > 0 or not self.collective) + [self.tangle] * (self.jumps and depth < 2)
        kinds += [self.exchange, self.exchange, self.local_atomic] * (self.grouped and together)
        kinds += [self.shuffle] * 3 * (self.collective and together)
        return self.random.choice(kinds)(depth, together, in_loop)

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def assign(self, *_):
        target = self.variable() if self.random.random() < 0.85 else f"own[{self.index(1)[0]} & 3]"
        return f"{target} {self.random.choice(['=', '+=', '^='])} {self.value()};"

    def narrow_arithmetic(self, *_):
        pick = self.random
        x, y, z = (pick.choice("udh") for _ in range(3))
        value = pick.choice([
            f"{y} {pick.choice('+-*/%')} ({z} | 1)", f"{y} >> ({z} & 7)", f"{y} < {z}", f"~{y}", f"max({y}, {y}_)",
            f"add_sat({y}, {y}_)", f"hadd({y}, {y}_)", f"convert_char_sat({y})", f"mul_hi({y}, {y}_)",
        ])  # fmt: skip
        return f"{{ __typeof__({y}) {y}_ = {self.value(0)}; {x} = {value}; }}"

    def record(self, *_):
        x, y = self.random.choice(["r", "records[me]"]), self.random.choice(["r", "records[me]", "given"])
        return self.random.choice([
            f"{x} = {y};", f"{x} = mixed({y}, {self.value(1)});", f"update(&{x}, {self.value(1)});",
            f"{x} = {self.test(0)} ? {y} : given;",
        ])  # fmt: skip

    def walk_row(self, *_):
        """A counting loop, as those that are unrolled, and whose sums may be kept in registers."""
        pick = self.random
        head = pick.choice([
            "k = 0; k < p; k++", "k = q; k < p; k++", "k = s; k <= p; k += q", "k = p; k > s; k -= q",
            "k = me & 7; k < p; k += 3", "k = q; k != -1; k--", "k = 0; k + big != p + big; k++",
        ])  # fmt: skip
        place = pick.choice(["me * q + k", "k * q + me", "me - k * s", "min(max(me + k, q), p)", "(me + k) % s"])
        target = self.variable()
        source = pick.choice([f"in[{place}]", f"in[{place}] + {self.variable()}"])
        stop = pick.choice(["", "", f" if (in[{place}] % 8 == 0) break;"])
        return f"for (int {head}) {{ {target} = (uint){target} * 3 + {source};{stop} }}"

    def name_index(self, *_):
        (text, bound), name = self.index(), self.fresh()
        self.indices.append((name, bound))
        return f"int {name} = {text};"

    def store(self, *_):
        if self.planes + 4 >= PLANES:
            return self.assign()
        first = (self.planes + 1) * (self.items + 64)
        place, planes = self.random.choice(
            [("me", 1), ("me ^ 5", 1), (f"{self.items} - me", 1), ("2 * me + 1", 2), ("me * 3", 3), ("me + q", 1)]
        )
        self.planes += planes
        if place == "me * 3":
            fields = self.random.sample(range(3), self.random.randint(1, 3))
            return " ".join(f"out[{first + field} + me * 3] = {self.value(1)};" for field in fields)
        return f"out[{first} + ({place})] = {self.value()};"

    def atomic(self, *_):
        if self.aliases and self.random.random() < 0.5:
            update, operands = self.random.choice([("sub", ""), ("min", ""), ("xchg", ""), ("cmpxchg", ", b")])
            return f"a += atomic_{update}(&{self.element()}, {self.value(1)}{operands});"
        update, first = self.random.choice([("add", 0), ("max", 8), ("xor", 16)])
        return (
            f"atomic_{update}(sums + {first} + ({self.random.choice(['1', self.index(1)[0]])} & 7), {self.value(1)});"
        )

    def branch(self, depth, together, in_loop):
        agreed = self.random.random() < 0.4
        test = self.random.choice(["(p & 1)", "(q > 4)", "(in[p] & 1)", "(me >= 0)"]) if agreed else self.test()
        arms = [self.block(depth + 1, together and agreed, in_loop) for _ in range(self.random.randint(1, 2))]
        return f"if {test} " + " else ".join(arms)

    def switch(self, depth, together, in_loop):
        cases = (
            f"case {k}: {self.block(depth + 2, False, False)} {self.random.choice(['break;', ''])}" for k in (0, 1, 3)
        )
        return f"switch ({self.value(1)} & 3) {{ {' '.join(cases)} }}"

    def loop(self, depth, together, in_loop):
        name, agreed = self.fresh(), self.random.random() < 0.5
        start, bound = ("0", 0) if agreed or self.random.random() < 0.5 else self.index(1)
        trips = self.random.choice(["3", "(q & 3)"]) if agreed else f"(int)({self.value(1)} & 3)"
        step = self.random.choice([1, 1, 2, 32])
        self.indices.append((name, bound + 3 * step))
        meets = together and agreed and self.random.random() < 0.6
        body = self.block(depth + 1, meets, not meets)
        self.indices.pop()
        head = f"int {name} = {start}, {name}_end = {name} + {trips} * {step}"
        if self.random.random() < 0.25:
            return f"{{ {head}; do {body} while (({name} += {step}) < {name}_end); }}"
        return f"for ({head}; {name} < {name}_end; {name} += {step}) {body}"

    def leave(self, depth, together, in_loop):
        ways = ["break;", "continue;"] * 2 * in_loop + ["return;", "{ out[me] = b; return; }"] * (not self.collective)
        return f"if {self.test()} {self.random.choice(ways)}" if ways else self.assign()

    def tangle(self, depth, together, in_loop):
        name = self.fresh()
        return (
            f"{{ int {name} = 0; if {self.test()} goto {name}_middle; {name}_top: {self.assign()}"
            f" {name}_middle: {self.assign()} if (++{name} < 3 && {self.test()}) goto {name}_top; }}"
        )

    def exchange(self, *_):
        index, low_bits = self.index(self.random.randrange(3))[0], 3 * (self.size > 3)
        place = self.random.choice(
            [f"(uint){index} % {self.size}", f"{index} & {low_bits}", f"{self.size - 1} - t", "0"]
        )
        return f"tile[t] = {self.value()}; BARRIER {self.random.choice('abc')} += tile[{place}]; BARRIER"

    def local_atomic(self, *_):
        update = f"atomic_{self.random.choice(['add', 'min', 'or'])}(tile + (uint){self.index(1)[0]} % {self.size}, b)"
        return f"BARRIER if {self.test(0)} {update}; BARRIER c += tile[t];"

    def shuffle(self, *_):
        lane = f"(uint){self.index()[0]} % get_sub_group_size()"
        call = self.random.choice([
            f"sub_group_broadcast({self.value(1)}, 0)", f"sub_group_shuffle({self.value(1)}, {lane})",
            f"sub_group_reduce_add({self.value(1)})", f"sub_group_scan_inclusive_max({self.value(1)})",
            f"!sub_group_any({self.test()})", f"work_group_reduce_add({self.value(1)})",
        ])  # fmt: skip
        return f"{self.random.choice('abc')} += {call};"
