"""`ndrange run` and pytest put the dialect in the place of `numba.cuda`, with Numba and without it."""

import importlib.util

import pytest

# Hides an installed Numba from the import system, as a `sitecustomize` module.
HIDE_NUMBA = """
    import importlib.machinery as machinery
    find = machinery.PathFinder.find_spec
    machinery.PathFinder.find_spec = lambda name, *rest: None if name == "numba" else find(name, *rest)
"""
PROGRAM = """
    import numpy as np
    import numba.cuda
    from numba import cuda, float32, njit, types
    from numba.core.errors import NumbaPerformanceWarning
    from numba.cuda.cudadrv.devicearray import DeviceNDArray
    from numba.cuda.random import create_xoroshiro128p_states

    @njit(fastmath=True)
    def half(x):
        return x / 2

    def generate(symbol):
        exec(f"def kernel(x): x[0] = half(x[0]) {symbol} float32(1)", names := dict(globals()))
        return names["kernel"]

    x = cuda.to_device(np.full(1, 8, np.float32))
    numba.cuda.jit(types.void(cuda.float32[:]))(generate("+"))[1, 1](x)
    assert cuda.cudadrv.devicearray.DeviceNDArray is DeviceNDArray
    print(cuda.__name__, type(x) is DeviceNDArray, x[0], half(3), hasattr(numba, "vectorize"))
    try:
        import numba.cuda.nvvmutils
    except ImportError as error:
        print(error)
"""
SUITE = """
    import numpy as np
    from numba import cuda
    import ndrange as nd

    @cuda.jit
    def shift(x):
        x[cuda.threadIdx.x] = x[cuda.threadIdx.x - 1]

    def test_racy():
        shift[1, 64](cuda.to_device(np.zeros(64)))

    def test_innocent():
        first, second, done = cuda.stream(), cuda.stream(), cuda.event()
        shift[1, 1, first](x := cuda.to_device(np.arange(2.0)))
        done.record(first)
        done.wait(second)
        assert x.copy_to_host(stream=second)[0] == 1

    def test_each(ndrange_queue):
        assert cuda.to_device([1]).device is ndrange_queue.device is nd.default_queue().device
"""


@pytest.fixture
def run_pytest(run):
    def run_pytest(*options, status):
        plugins = ("-p", "ndrange.pytest_plugin", "-p", "no:cacheprovider")
        files = {"test_it.py": SUITE, "conftest.py": "import numba.cuda"}
        environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        return run("-m", "pytest", "-v", *plugins, *options, files=files, status=status, **environment)

    return run_pytest


@pytest.mark.parametrize("has_numba", [False, True], ids=["without Numba", "with Numba"])
def test_a_script_runs_unchanged(run, has_numba):
    if has_numba and not importlib.util.find_spec("numba"):
        pytest.skip("needs Numba")
    files = {
        "program.py": PROGRAM,
        "start.py": HIDE_NUMBA * (not has_numba) + "\n    import ndrange.cli; ndrange.cli.main()",
    }
    assert run("start.py", "run", "program.py", files=files).splitlines() == [
        f"ndrange.compat.cuda True 5.0 1.5 {has_numba}",
        "ndrange stands in for `numba.cuda`, and has no `numba.cuda.nvvmutils`",
    ]


def test_pytest_runs_a_suite_unchanged_on_each_device(run_pytest):
    assert "test_each[cpu] PASSED" in run_pytest("--ndrange-numba", status=0)


def test_a_finding_fails_the_test_that_caused_it(run_pytest):
    output = run_pytest("--ndrange-sanitize=all", "--ndrange-device=cpu", status=1)
    assert "test_racy FAILED" in output and "SanitizerError" in output and "1 failed, 2 passed" in output


def test_bad_options_are_explained(run_pytest):
    assert "unknown sanitizer 'races'" in run_pytest("--ndrange-sanitize=races", status=4)


@pytest.mark.parametrize("order", ["numba torch ndrange", "ndrange torch numba"])
def test_one_process_holds_numba_pytorch_and_ndrange(run, order):
    if not all(map(importlib.util.find_spec, order.split())):
        pytest.skip("needs Numba and PyTorch")
    steps = {
        "numba": "import numba; assert numba.njit(lambda x: x + 1)(1) == 2",
        "torch": "import torch; assert torch.ones(3).sum() == 3",
        "ndrange": "import ndrange as nd; nd.kernel(lambda x: x.fill(7))(x := np.zeros(1), global_size=1); print(x)",
    }
    program = "\n".join(["import numpy as np", *(steps[name] for name in order.split() * 2)])
    assert run("program.py", files={"program.py": program}) == "[7.]\n[7.]\n"
