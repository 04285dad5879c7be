"""Generates race-free OpenCL C kernels that stress the vectorizer: index patterns, divergence, barriers and goto."""

import random
from dataclasses import dataclass

REACH = 1 << 15  # `in` points to the middle of twice this many elements
PLANES = 24
LOCAL_SIZES = [
    (1,), (7,), (32,), (64,), (96,), (100,), (128,), (4, 4), (8, 8), (16, 8), (32, 4), (5, 3), (10, 6), (1, 48),
    (48, 2), (4, 4, 4), (8, 2, 3), (3, 3, 3),
]  # fmt: skip


@dataclass
class Case:
    source: str
    global_size: tuple
    local_size: tuple
    scalars: tuple
    items: int


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.local = self.random.choice(LOCAL_SIZES)
        self.groups = (self.random.randint(1, 3), 2, 1)[: len(self.local)]
        self.size = 1
        for extent in self.local:
            self.size *= extent
        self.items = self.size
        for count in self.groups:
            self.items *= count
        self.grouped = self.random.random() < 0.65
        self.collective = self.grouped and self.random.random() < 0.3
        self.jumps = self.random.random() < 0.15
        self.indices = [("p", 40), ("q", 9), ("me", self.items)]  # signed, with a bound on their magnitude
        self.indices += [(f"(int)get_global_id({d})", 400) for d in range(len(self.local))]
        if self.grouped:
            self.indices += [("t", self.size), *((f"(int)get_local_id({d})", n) for d, n in enumerate(self.local))]
        self.names = self.planes = 0
        self.returns = False

    def case(self):
        body = self.block(depth=0, together=True, in_loop=False, length=self.random.randint(4, 9))
        linear = "get_{0}_id(0) + get_{0}_size(0) * (get_{0}_id(1) + get_{0}_size(1) * get_{0}_id(2))"
        grouped = f"local uint tile[{self.size}]; int t = {linear.format('local')}; tile[t] = t; BARRIER"
        source = f"""
            #define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            kernel void generated(global uint *out, global const uint *start, global uint *sums, int p, int q) {{
              global const uint *in = start + {REACH};
              int me = {linear.format("global")};
              {grouped if self.grouped else ""}
              uint a = me, b = p, c = 7, own[4] = {{1, 2, 3, 4}};
              ulong w = q;
              {body}
              out[me] = a ^ b * 3 ^ c * 5 ^ w ^ w >> 32 ^ own[a & 3];
            }}"""
        sizes = tuple(extent * count for extent, count in zip(self.local, self.groups, strict=True))
        return Case(source, sizes, self.local, (self.random.randint(0, 40), self.random.randint(1, 9)), self.items)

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
            (f"({x} ^ q)", 2 * m + 18),
            (f"max({x}, 0)", m), (f"(int)(uchar)({x} + 200)", 255), (f"(int)(char)({x} + 100)", 128),
            (f"({self.test(0)} ? {x} : {y})", max(m, n)), (f"(int)((uint){x} - {k}u)", m + k), (f"(int)(a & {k})", k),
        ])  # fmt: skip
        return (text, bound) if bound < REACH // 4 else (x, m)

    def value(self, depth=2):
        pick = self.random
        if depth == 0:
            return pick.choice(["a", "b", "c", f"{pick.getrandbits(32)}u", f"(uint){self.index(1)[0]}"])
        x, y, (i, _) = self.value(depth - 1), self.value(depth - 1), self.index()
        narrow = pick.choice(["uchar", "short", "ulong"])
        return pick.choice([
            f"in[{i}]", f"in[{i}]", f"in[(long){i} + 1]", f"(in - {REACH // 2})[(uint){i} + {REACH // 2}u]",
            f"(uint)((global const {narrow} *)in)[{i}]", f"({x} {pick.choice('+-*^&|')} {y})", f"({x} >> {y})",
            f"({x} {pick.choice('/%')} ({y} | 1))", f"(uint)((int){x} / (int)({y} % 1000 + 1))", f"own[{i} & 3]",
            f"(uint)(((ulong)(uint){i} * 3) >> 20)", f"(uint)((long)(int)((uint){i} + 0x7fffffe0u) >> 8)",
            self.neighbours(i, narrow), self.neighbours(f"me * {pick.randint(2, 6)}", "uint"),
            f"(uint)((float)({x} & 0xffff) * 0.5f)", f"min({x}, {y})", f"({self.test(0)} ? {x} : {y})",
        ])  # fmt: skip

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
            f"({self.value(depth)} & {pick.choice([1, 3, 8])})",
        ])  # fmt: skip

    def block(self, depth, together, in_loop, length=0):
        count = length or self.random.randint(1, 3)
        known = len(self.indices)
        text = "\n".join(self.statement(depth, together, in_loop) for _ in range(count))
        del self.indices[known:]
        return "{\n" + text + "\n}"

    def statement(self, depth, together, in_loop):
        kinds = [self.assign] * 3 + [self.store, self.name_index, self.atomic, self.walk_row]
        kinds += [self.branch, self.branch, self.loop, self.loop, self.switch] * (depth < 3)
        kinds += [self.leave] * (depth > 0 or not self.collective) + [self.tangle] * (self.jumps and depth < 2)
        kinds += [self.exchange] * 3 * (self.grouped and together) + [self.shuffle] * 3 * (self.collective and together)
        return self.random.choice(kinds)(depth, together, in_loop)

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def assign(self, *_):
        target = self.random.choice(["a", "b", "c", "w", f"own[{self.index(1)[0]} & 3]"])
        return f"{target} {self.random.choice(['=', '+=', '^='])} {self.value()};"

    def walk_row(self, *_):
        return f"for (int k = {self.random.choice('0q')}; k < p; k++) a = a * 3 + in[me * q + k];"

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
        place = self.random.choice([f"(uint){self.index()[0]} % {self.size}", f"{self.size - 1} - t", "0"])
        return f"tile[t] = {self.value()}; BARRIER {self.random.choice('abc')} += tile[{place}]; BARRIER"

    def shuffle(self, *_):
        lane = f"(uint){self.index()[0]} % get_sub_group_size()"
        call = self.random.choice([
            f"sub_group_broadcast({self.value(1)}, 0)", f"sub_group_shuffle({self.value(1)}, {lane})",
            f"sub_group_reduce_add({self.value(1)})", f"sub_group_scan_inclusive_max({self.value(1)})",
            f"!sub_group_any({self.test()})", f"work_group_reduce_add({self.value(1)})",
        ])  # fmt: skip
        return f"{self.random.choice('abc')} += {call};"
