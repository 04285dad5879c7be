"""What cannot be compiled is refused at the user's line, with a way forward."""

import numpy as np
import pytest
from language.harness import define, translate

import ndrange as nd


def error_of(body):
    kernel = define(f"def kernel(x, u, k, n, fixed):\n    {body}\n", file="blur.py")
    fixed = np.broadcast_to(np.float32(0), 4)
    with pytest.raises(nd.CompileError) as raised:
        translate(kernel, np.zeros(4, np.float32), np.zeros(4, np.uint64), np.zeros((4, 4), np.int32), 1, fixed)
    return raised.value


def test_the_whole_text():
    error = error_of("é = u[0] + k[0, 0]")
    assert (error.file, error.line) == ("blur.py", 2)
    assert str(error) == (
        "blur.py:2:9: error: cannot add uint64 and int32\n"
        "    é = u[0] + k[0, 0]\n"
        "        ^^^^^^^^^^^^^^\n"
        "hint: convert one side with np.uint64() or np.int64()"
    )


def test_an_error_in_a_helper_names_the_call():
    assert str(error_of("half = lambda v: v >> 1\n    x[0] = half(x[1])")) == (
        "blur.py:2:22: error: `>>` does not take float32 and int\n"
        "    half = lambda v: v >> 1\n"
        "                     ^^^^^^\n"
        "blur.py:3:12: note: called from here\n"
        "    x[0] = half(x[1])\n"
        "           ^^^^^^^^^^"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[n / 2] = 0", "an index must be an integer, not float"),
        ("x[n > 0] = 0", "an index must be an integer, not bool"),
        ("x[k] = 0", "an index must be an integer, not a 2-D int32 array"),
        ("x[0, 0] = 0", "too many indices: `x` is a 1-D float32 array, and has 2 here"),
        ("x[0] = x + 1", "`+` does not take a 1-D float32 array and int"),
        ("x[0] = x", "cannot store a 1-D float32 array in an element of dtype float32"),
        ("x[0] = 1j", "cannot convert complex to float32"),
        ("x += 1", "cannot update a whole array at once"),
        ("fixed[0] = 1", "cannot write to `fixed`, which is read-only"),
        ("nd.atomic.add(fixed, 0, 1)", "cannot write to `fixed`, which is read-only"),
        ("t = (1, 2); t[0] = 3", "cannot assign to part of a tuple of 2"),
        ("t = [1]; t.append(2)", "a tuple of 1 has no attribute `append`"),
        ("x[0] = (1, 2)[2]", "the index is out of range: `(1, 2)` is a tuple of 2"),
        ("a, b = 1, 2, 3", "cannot unpack 3 values into 2 targets"),
        ("x[0] = missing", "name `missing` is not defined"),
        ("t += 1", "`t` is used before it is assigned"),
        ("for v in x:\n        if v: t += v", "`t` is used before it is assigned"),
        ("for v in x:\n        t = t + v", "`t` is used before it is assigned"),
        ("for v in x:\n        if v:\n            x[0] = t; t = 1; break", "`t` is used before it is assigned"),
        ("t = 1; t = x", "`t` holds int elsewhere, and cannot take a 1-D float32 array"),
        ("t = u[0]; t = k[0, 0]", "`t` holds uint64 elsewhere, and cannot take int32"),
        ("t = x if n else u", "this is a 1-D float32 array on one path and a 1-D uint64 array on another"),
        (
            "t = x\n    if n: t = k\n    t[0] = 0",
            "`t` is a 2-D int32 array on one path and a 1-D float32 array on another",
        ),
        ("def f():\n        if n: return 1\n    x[0] = f()", "the result is int on one path and None on another"),
        ("k[0, 0] &= 0xFFFFFFFF", "4294967295 does not fit in int32"),
        ("x[0] = n * 0x9E3779B97F4A7C15", "11400714819323198485 does not fit in 64 signed bits"),
        ("x[0] = 10 ** 10 ** 10", "this integer is too large for any type"),
        ("x[0] = k[0, 0] ** -1", "cannot raise int32 to a negative power"),
        ("x[0] = (x[0] > 0) - (x[0] < 0)", "`-` does not take two NumPy bools"),
        ("if x: pass", "a 1-D float32 array is neither true nor false in a kernel"),
        ("x[0] = x.sum()", "a 1-D float32 array has no attribute `sum` in a kernel"),
        ("x[0] = np.random.rand()", "a kernel cannot call `rand`"),
        ("t = np.zeros(3)", "a kernel cannot call `zeros`"),
        ("x[0] = np.mean(x)", "a kernel cannot call `mean`"),
        ("x[0] = np.sqrt(x)", "expected a number, not a 1-D float32 array"),
        ("x[0] = math.sqrt()", "cannot call `sqrt` this way: missing a required argument: 'x'"),
        ("x[0] = math.sqroot(2)", "module `math` has no attribute `sqroot`"),
        ("(lambda a: a)(1, 2)", "too many arguments: the lambda takes 1, and has 2 here"),
        ("(lambda a: a)(b=2)", "the lambda has no parameter `b`"),
        ("f = lambda m: f(m - 1) if m else 0\n    f(n)", "calls nest more than 48 deep"),
        ("def f(m):\n        for _ in range(2): m and f(m - 1)\n    f(n)", "calls nest more than 48 deep"),
        ("nd.global_id(3)", "the dimension must be one of 0, 1, 2, not 3"),
        ("nd.local_array(k[0, 0], int)", "the shape of this array is not known before the kernel runs"),
        ("nd.local_array(n - 2, int)", "an array's extent cannot be negative, and is -1"),
        ("nd.local_array(4, 'U3')", "a kernel cannot use dtype <U3"),
        ("nd.private_array(2**40, int)", "a private array cannot hold 8796093022208 bytes"),
        (
            "old = x\n    while n:\n        new = nd.private_array(1, x.dtype); new[0] = old[0]; old = new",
            "`old` is an array made in an earlier iteration",
        ),
        ("nd.atomic.add(x[0], 0, 1)", "an atomic operation takes an array, not float32"),
        ("nd.atomic.add(k, 0, 1)", "an atomic operation needs one element, and this is a 1-D int32 array"),
        ("nd.atomic.xor(x, 0, 1)", "`atomic.xor` takes integers, not float32"),
        (
            "nd.atomic.load(x, 0, order='release')",
            "`order` must be one of 'relaxed', 'acquire', 'seq_cst', not 'release'",
        ),
        ("print(f'{x[0]:d}')", "cannot format float32 as `d`: Unknown format code 'd' for object of type 'float'"),
        ("pairs = again = zip(x, u)", "an iterator cannot have several names"),
        ("for i in n: pass", "cannot iterate over int"),
        ("for i in range(x[0]): pass", "an argument of `range` must be an integer, not float32"),
        ("return 1", "a kernel cannot return a value"),
        ("yield 1", "a kernel cannot use `kernel`, which is a generator or coroutine"),
        ("t = {}", "a kernel cannot use this kind of expression"),
        ("import os", "a kernel cannot use `import`"),
        ("global g; g = 1", "a kernel cannot use `global`"),
        ("try: pass\n    finally: pass", "a kernel cannot use `try`"),
    ],
)
def test_messages(body, message):
    assert str(error_of(body)).splitlines()[0].partition(": error: ")[2] == message
