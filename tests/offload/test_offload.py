"""The adapter against liboffload's header, and through the real library over a mock of NVIDIA's driver."""

import ctypes
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hip.headers import assert_holds, takes

from ndrange.adapters.offload import library
from ndrange.frontends.clang.driver import ZIG

ROOT = Path("/usr/lib/llvm-22")
needs_library = pytest.mark.skipif(not (ROOT / "lib" / library.NAME).exists(), reason="needs liboffload-22")


def test_the_header():
    if not (ROOT / "include/offload/OffloadAPI.h").exists():
        pytest.skip("needs liboffload-22-dev")
    conditions = [takes(name, parameters) for name, parameters in library.PARAMETERS.items()]
    conditions += [f"{name} == {number}" for name, number in library.CONSTANTS.items()]
    for name, ours in (("ol_kernel_launch_size_args_t", library.LaunchSize), ("ol_error_struct_t", library.Failure)):
        conditions += [f"offsetof({name}, {field}) == {getattr(ours, field).offset}" for field, _ in ours._fields_]
        conditions += [f"sizeof({name}) == {ctypes.sizeof(ours)}"]
    assert_holds("#include <offload/OffloadAPI.h>", ROOT / "include", conditions)


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).with_name("mock_cuda.c").read_text()
    wanted = set(re.findall(r"\0(cu[A-Z]\w+)(?=\0)", (ROOT / "lib" / library.NAME).read_text("latin-1")))
    for name in sorted(name for name in wanted if f"int {name}(" not in source):
        if f"int {(plain := name.removesuffix('_v2'))}(" in source:
            source += f'int {name}() __attribute__((alias("{plain}")));\n'
        else:
            source += f"int {name}(void) {{ return 0; }}\n"
    compile = [ZIG, "clang", "-c", "-fPIC", "-x", "c", "-", "-o", folder / "mock.o"]
    subprocess.run(compile, input=source, text=True, check=True)
    subprocess.run([ZIG, "ld.lld", "-shared", folder / "mock.o", "-o", folder / "libcuda.so"], check=True)

    def run(script):
        start = "import ctypes, struct, numpy as np, pytest, ndrange as nd\nmock = ctypes.CDLL('libcuda.so')\n"
        (folder / "script.py").write_text(start + textwrap.dedent(script))
        environment = os.environ | {"LD_LIBRARY_PATH": str(folder), "ONEAPI_DEVICE_SELECTOR": "cpu:*;offload:*"}
        subprocess.run([sys.executable, folder / "script.py"], env=environment, check=True, timeout=120)

    return run


@needs_library
def test_memory_and_events(run_script):
    run_script("""
        queue = nd.Queue("offload", profile=True)
        limits = queue.device.properties
        assert (limits.model, limits.max_local_size, limits.local_memory_bytes) == ("Mock", (1024, 1024, 64), 49152)
        for kind in ("device", "host", "shared"):
            x = nd.full(300, 0x01020304, np.int32, queue=queue, kind=kind)
            queue.copy(x[100:103], np.int32([7, 8, 9]))
            event = queue.copy(x[200:202], x[101:103])
            assert x.numpy()[[0, 100, 201, 299]].tolist() == [0x01020304, 7, 9, 0x01020304]
            assert 0 < event.duration < 100
        with pytest.raises(nd.OutOfMemoryError):
            nd.empty(1 << 33, np.uint8, queue=queue)

        busy, first, second = ctypes.c_long.in_dll(mock, "busy"), *(queue.device.adapter.create_stream() for _ in "ab")
        busy.value = 1
        marker = first.mark()
        assert second.wait_for(marker) and not marker.is_done() and not first.is_idle()
        busy.value = 0
        first.close()
        assert marker.is_done()
    """)


@needs_library
def test_a_launch_reaches_the_driver_whole(run_script):
    run_script("""
        source = "kernel void k(global int *x, local int *y, char n) { x[get_local_id(1)] = y[n]; }"
        kernel, queue = nd.Program.from_source(source, language="opencl").kernel("k"), nd.Queue("offload")
        x = nd.zeros(8, np.int32, queue=queue)
        kernel(x, nd.Local(256), 5, num_groups=(3, 2, 7), local_size=(16, 8, 2)).wait()
        launch = bytes((ctypes.c_char * 200).in_dll(mock, "launch"))
        assert struct.unpack_from("<8I", launch) == (3, 2, 7, 16, 8, 2, 256, 89)
        assert struct.unpack_from("<QQb", launch, 32 + 72) == (x.ptr, 0, 5)
        with pytest.raises(nd.UnsupportedError):
            kernel(x, nd.Local(256), 5, num_groups=1, local_size=1, cooperative=True)
    """)
