"""The adapter over a mock of the HIP library, which moves memory and notes launches, but runs no kernel."""

import ctypes
import struct
from ctypes import c_int, c_size_t, c_void_p

import numpy as np
import pytest
from hip import code_objects

import ndrange as nd
from ndrange.adapters import hip
from ndrange.adapters.gpu.driver import PARAMETERS
from ndrange.cli.devices import list_devices
from ndrange.ir import abi
from ndrange.runtime import device as devices

CHIPS = ("gfx90c:xnack-", "gfx90a:sramecc+:xnack-")
LIMITS = {"max_threads": 1024, "max_shared": 65536, "max_grid_x": 2**31 - 1, "warp_size": 64}


def answer(address, value, type=c_void_p):
    type.from_address(address).value = value


class Mock:
    """Its methods have our names for the functions. Any other succeeds and does nothing."""

    def __init__(self):
        self.kept, self.launches, self.context, self.errors = {}, [], 100, []

    def __getitem__(self, symbol):
        key = next(key for key, known in hip.SYMBOLS.items() if known == symbol)
        types = hip.COPY_PARAMETERS if key == "copy" else PARAMETERS[key]

        def call(*arguments):
            try:
                return getattr(self, key, lambda *_: 0)(*arguments) or 0
            except Exception as error:
                self.errors.append(error)
                return 1

        return ctypes.CFUNCTYPE(c_int, *types)(call)

    def keep(self, result, value):
        self.kept[id(value)] = value
        answer(result, id(value))

    def device_count(self, result):
        answer(result, len(CHIPS), c_int)

    def device(self, result, index):
        answer(result, index, c_int)

    def driver_version(self, result):
        answer(result, 60342134, c_int)

    def device_memory(self, result, device):
        answer(result, 1 << 30, c_size_t)

    def device_properties(self, result, device):
        ctypes.memmove(result + hip.CHIP_OFFSET, CHIPS[device].encode(), len(CHIPS[device]))

    def device_attribute(self, result, number, device):
        answer(result, {hip.CONSTANTS[key]: value for key, value in LIMITS.items()}.get(number, 1024), c_int)

    def retain_context(self, result, device):
        answer(result, 100 + device)

    def current_context(self, result):
        answer(result, self.context)

    def set_context(self, context):
        self.context = context

    def create_stream(self, result, flags):
        self.keep(result, object())

    create_event = create_stream

    def allocate_device(self, result, nbytes, flags=0):
        memory = np.zeros(nbytes + 256, np.uint8)
        self.kept[id(memory)] = memory
        answer(result, abi.align_up(memory.ctypes.data, 256))

    allocate_host = allocate_shared = allocate_device

    def copy(self, target, source, nbytes, kind, stream):
        assert kind == 4 and stream in self.kept
        ctypes.memmove(target, source, nbytes)

    def load_module(self, result, code, *options):
        self.keep(result, code_objects.kernels(ctypes.string_at(code, code_objects.length(ctypes.string_at(code, 64)))))

    def get_function(self, result, module, name):
        self.keep(result, self.kept[module][name.decode()])

    def function_attribute(self, result, number, function):
        answer(result, 65536, c_int)

    def occupancy(self, result, *_):
        answer(result, 1, c_int)

    def launch(self, function, x, y, z, width, height, depth, local_memory, stream, parameters, extra=None):
        kernel = self.kept[function]
        assert self.context == 101 and not extra and [width, height, depth] == kernel[".reqd_workgroup_size"]
        (argument,) = kernel[".args"]
        self.launches.append((x, ctypes.string_at(c_void_p.from_address(parameters).value, argument[".size"])))

    launch_cooperative = launch


@pytest.fixture
def mock(monkeypatch):
    library, load = Mock(), ctypes.CDLL
    monkeypatch.setitem(PARAMETERS, "load_module", (c_void_p, c_void_p, *PARAMETERS["load_module"][2:]))
    monkeypatch.setattr(ctypes, "CDLL", lambda name, *rest: library if "amdhip" in str(name) else load(name, *rest))
    monkeypatch.setattr(devices, "_found", {key: found for key, found in devices._found.items() if key != "hip"})
    for name in ("NDRANGE_DEVICE", "ONEAPI_DEVICE_SELECTOR"):
        monkeypatch.delenv(name, raising=False)
    yield library
    assert not library.errors and library.context == 100


def test_a_supported_chip_is_listed_as_untested_and_is_not_the_default(mock, capsys):
    (device,) = devices.backend_devices("hip")
    assert (device.name, device.adapter.target.processor, device.platform.version) == ("hip:1", "gfx90a", "6.3")
    assert {32, 64} <= set(device.properties.sub_group_sizes)
    assert device.properties.max_groups[0] * device.properties.max_group_size < 2**32
    assert devices.default_device() is not device
    list_devices()
    assert "hip:1 is untested: its adapter has never run on such hardware" in capsys.readouterr().out


def test_a_missing_or_old_library_is_explained(monkeypatch):
    monkeypatch.setattr(hip, "_find_library", lambda: "libm.so.6")
    with pytest.raises(nd.DeviceError, match="too old"):
        hip.discover()


def test_each_kind_of_launch_passes_the_block_that_the_code_object_describes(mock):
    program = nd.Program.from_source(
        "kernel void k(global int *x, short n) { x[get_local_id(0)] = n; }", language="opencl"
    )
    kernel, offset = program.kernel("k"), abi.HEADER.itemsize
    with nd.Queue("hip") as queue:
        x = nd.asarray(np.arange(96, dtype=np.int32), queue=queue, copy=True)
        for number in range(5):  # the later ones take the native path
            kernel(x, number, num_groups=3, local_size=96, queue=queue)
        kernel(x, 5, num_groups=3, local_size=96, queue=queue, cooperative=True)
        with queue.record() as graph:
            kernel(x, 6, num_groups=3, local_size=96, queue=queue)
        graph.run().wait()
        assert x.numpy().tolist() == list(range(96)) and x.__dlpack_device__() == (10, 1)
        passed = [(groups, *struct.unpack("<Qh", block[offset:])) for groups, block in mock.launches]
        assert passed == [(3, x.ptr, number) for number in range(7)]


def test_a_program_is_handed_out_as_one_module(mock):
    program = nd.Program.from_source("kernel void a() {} kernel void b() {}", language="opencl")
    assert list(mock.kept[program.native_handle_on("hip")]) == ["nd_a", "nd_b"]


def test_rows_that_the_driver_refuses_are_copied_one_by_one(mock):
    mock.copy_rows = lambda request, stream: hip.CONSTANTS["invalid_value"]
    host = np.arange(100, dtype=np.int32).reshape(4, 25)
    with nd.Queue("hip") as queue:
        assert nd.asarray(host, queue=queue)[1:, 3:23].numpy().tolist() == host[1:, 3:23].tolist()


def test_shared_memory_is_pinned_where_managed_memory_is_not_safe_to_touch(mock, monkeypatch):
    monkeypatch.setitem(LIMITS, "concurrent_managed_access", 0)
    freed, mock.allocate_shared = [], None
    mock.free_host = freed.append
    (device,) = devices.backend_devices("hip")
    device.adapter.free(address := device.adapter.allocate(64, "shared"), "shared")
    assert freed == [address]
