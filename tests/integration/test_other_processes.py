"""Kernels, programs and arrays pickle, and kernels can be defined in a notebook."""

import importlib.util
import pickle

import numpy as np
import pytest

import ndrange as nd

SENDER = '''
    import pickle
    import numpy as np
    import ndrange as nd
    from ndrange.compat import cuda

    TEXT = """
    @cuda.jit("i8(i8)", device=True)
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    @cuda.jit("void(i8[:])")
    def numba_kernel(x):
        x[0] = factorial(x[0]) + cuda.blockDim.x

    @nd.kernel(check_bounds=False)
    def python_kernel(x):
        x[1] = (lambda: offset(TABLE[1]))()

    def offset(value):
        return value + 1
    """
    TABLE = np.array([10, 20])
    exec(TEXT)
    program = nd.Program.from_source("kernel void put(global long *x) { x[2] = N; }", options="-DN=7")
    with open("payload", "wb") as file:
        pickle.dump((numba_kernel, python_kernel, program.kernel("put"), program, nd.asarray([4, 0, 0, 0])[:3]), file)
'''
RECEIVER = """
    import pickle
    with open("payload", "rb") as file:
        numba_kernel, python_kernel, put, program, x = pickle.load(file)
    numba_kernel[1, 1](x)
    python_kernel(x, global_size=1)
    put(x, global_size=1)
    print(x.numpy(), put.program is program)
"""
NOTEBOOK = """
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    for cell in (
        "import numpy as np, ndrange as nd\\nx = np.zeros(1)\\ndef value(): return 1",
        "%env A=1\\n@nd.kernel\\ndef put(x):\\n    x[0] = value()",
        "put(x, global_size=1);print(x)",
        "def value(): return 2",
        "%time put(x, global_size=1);print(x)",
        "%%time\\n@nd.kernel\\ndef put(x):\\n    x[0] = 3\\nput(x, global_size=1);print(x)",
    ):
        shell.run_cell(cell).raise_error()
"""


def test_what_is_pickled_works_in_a_process_without_its_source(run, tmp_path):
    run("sender.py", files={"sender.py": SENDER})
    (tmp_path / "sender.py").unlink()
    assert run("receiver.py", files={"receiver.py": RECEIVER}) == "[25 21  7] True\n"


def test_a_kernel_that_arrives_again_is_the_same_object(queue):
    factor = 3
    payload = pickle.dumps(nd.kernel(lambda x: x.fill(factor)))
    pickle.loads(payload)(x := np.zeros(1), global_size=1, queue=queue)
    assert x[0] == 3 and pickle.loads(payload) is pickle.loads(payload)


def test_an_array_keeps_its_kind_and_device(queue):
    copy = pickle.loads(pickle.dumps(nd.full((2, 3), 7, np.int16, queue=queue, kind="shared").T))
    assert (copy.numpy().tolist(), copy.kind, copy.device.backend) == ([[7, 7]] * 3, "shared", queue.device.backend)


def test_kernels_can_be_defined_in_ipython(run, tmp_path):
    if not importlib.util.find_spec("IPython"):
        pytest.skip("needs IPython")
    output = run("notebook.py", files={"notebook.py": NOTEBOOK}, IPYTHONDIR=str(tmp_path))
    assert [line for line in output.splitlines() if line.startswith("[")] == ["[1.]", "[2.]", "[3.]"]
