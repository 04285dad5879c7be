"""What clang and llvm-spirv make of `modules/features.cl` must behave as its source does."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ndrange as nd

MODULES = Path(__file__).parent / "modules"
BUNDLE = ((1, 2, 3), (4, -5))


@pytest.fixture(scope="module", params=["O0", "O2"])
def program(request):
    return nd.Program.from_file(MODULES / f"features_{request.param}.spv")


@pytest.fixture(scope="module")
def source():
    return nd.Program.from_file(MODULES / "features.cl", options="-cl-std=CL2.0")


@pytest.mark.parametrize("name", ["math", "integers", "memory", "groups"])
def test_results_are_those_of_the_source(queue, program, source, name):
    x = np.random.default_rng(1).uniform(-3, 3, 128).astype(np.float32)
    results = np.zeros((2, 128, 32), np.float32)
    for each, out in zip((program, source), results, strict=True):
        each.kernel(name)(out, x, global_size=128, local_size=64, queue=queue)
    assert results.any()
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_atomics(queue, program):
    totals = np.zeros(4, np.int32)
    program.kernel("count")(totals, global_size=1 << 16, local_size=64, queue=queue)
    assert totals.tolist() == [1 << 16, 1 - (1 << 16), 9, 2 << 16]


def test_arguments(queue, program):
    kernel, out = program.kernel("arguments"), np.zeros(4, np.int64)
    rest = ((1, 2, 3), BUNDLE, (0x0102030405060708).to_bytes(8, "little"), nd.Local(4))
    for _ in range(4):
        kernel(out, 2**32 - 1, *rest, global_size=2, queue=queue)
    assert out.tolist() == [2**32 - 1, 3, -5, 0x0102030405060708]
    assert [each.name for each in kernel.signature.arguments] == "out number vector bundle either scratch".split()  # noqa: SIM905
    assert kernel.signature.required_local_size == (2, 1, 1)
    with pytest.raises(TypeError, match=r"`long\* out`: expected an array of int64, not of float64"):
        kernel(np.zeros(4), 1, *rest, global_size=2, queue=queue)
    with pytest.raises(ValueError, match="does not fit"):
        kernel(out, 2**32, *rest, global_size=2, queue=queue)


def test_signs_are_checked_only_where_the_module_tells_them(queue):
    plain, typed = (nd.Program.from_file(MODULES / f"features_{level}.spv").kernel("count") for level in ("O0", "O2"))
    totals = np.zeros(4, np.uint32)
    plain(totals, global_size=3, queue=queue)
    assert totals[0] == 3
    with pytest.raises(TypeError, match="expected an array of int32, not of uint32"):
        typed(totals, global_size=3, queue=queue)


def test_printf(queue, program, capfd):
    program.kernel("greet")(5, global_size=1, queue=queue).wait()
    assert capfd.readouterr().out == "some 5 1.000000,2.000000\n"


def test_the_command_line_compiles_a_module_and_knows_its_lines():
    command = [
        sys.executable,
        "-m",
        "ndrange",
        "compile",
        MODULES / "features_O2.spv",
        "--kernel",
        "count",
        "--explain",
    ]
    assert "features.cl:" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
