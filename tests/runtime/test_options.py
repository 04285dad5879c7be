"""Any value of an option or a variable gives a result, or an error that names it."""

import contextlib
import math
import random

import numpy as np
import pytest

import ndrange as nd
from ndrange.adapters import machine
from ndrange.compiler import cache
from ndrange.compiler.targets import host_target
from ndrange.runtime.device import default_device

VALUES = [
    None, True, False, 0, 1, 2, 4, -1, 2**62, 2**64, 10**5000, -(10**5000), 4.0, math.nan, 1j, "4", "", "no", b"4", ...,
    (), [], {}, {4}, (4,), [4], (2, 2), (2, 1, 2), (1, 1, 1, 1), (None,), ((4,),), (4, 0), (0, 2**62), (True, 2), int,
    np.int8(4), np.int8(-4), np.uint64(2**63), np.True_, np.float32(4), np.array(4), np.array([2, 2]),
    np.timedelta64(4),
]  # fmt: skip
WORDS = [
    "cpu", "cpu:", "cpu:0.", "cuda", "native_cpu", "gpu", "all", "race", "avx2", "-1", "1e3", "0x10", "{}", "9" * 5000,
    *"*!;:,.017+_\u0663²İé\\/%'= \t\r\n\udcff",
]  # fmt: skip
KEYWORDS = ("global_size", "num_groups", "local_size", "global_offset", "local_memory", "cooperative", "wait_for")


@contextlib.contextmanager
def result_or_error(*words):
    try:
        yield
    except (TypeError, ValueError, nd.DeviceError) as error:
        assert any(word in str(error) for word in words), repr(error)


@nd.kernel
def count(total):
    nd.atomic.add(total, 0, 1)


def test_a_launchs_keywords(cpu):
    rng, launched = random.Random(0), 0
    for _ in range(4000):
        keywords = {"global_size": rng.choice([4, (2, 2)]), "queue": cpu}
        keywords |= {name: rng.choice(VALUES) for name in rng.sample([*KEYWORDS, "queue"], rng.choice([0, 1, 1, 2]))}
        total, expected = np.zeros(1, np.int64), 0
        with result_or_error(*(f"`{name}`" for name in keywords), "local memory"):
            count(total, **keywords)
            expected, launched = np.prod(keywords["global_size"]), launched + 1
        assert total[0] == expected or expected is None
    assert launched > 1000


USES = {
    "sub_group_size": lambda value: nd.kernel(sub_group_size=value),
    "fast_math": lambda value: nd.kernel(fast_math=value),
    "check_bounds": lambda value: nd.kernel(check_bounds=value),
    "device": nd.Context,
    "layers": lambda value: nd.Context("cpu", layers=value),
    "context": lambda value: nd.Queue("cpu", context=value),
    "profile": lambda value: nd.Queue("cpu", profile=value),
    "sanitize": lambda value: nd.Queue("cpu", sanitize=value),
    "Local": nd.Local,
}


@pytest.mark.parametrize("name", USES)
def test_other_options(name):
    for value in VALUES:
        with result_or_error(name, name.title()):
            USES[name](value)


def test_flags_are_not_guessed(cpu):
    with pytest.raises(TypeError, match="`fast_math` is True or False, not a `str`"):
        nd.kernel(fast_math="no")
    halve = nd.kernel(fast_math=np.True_, sub_group_size=np.int8(4))(lambda x: x.fill(x[0] / 2))
    halve(x := np.ones(1), global_size=1, queue=cpu)
    assert x[0] == 0.5


READERS = {
    "ONEAPI_DEVICE_SELECTOR": nd.devices,
    "NDRANGE_DEVICE": default_device,
    "NDRANGE_NUM_THREADS": machine.thread_count,
    "NDRANGE_CPU": host_target.__wrapped__,
    "NDRANGE_CACHE_MEGABYTES": lambda: cache.store("a1", 1),
    "NDRANGE_CACHE_DIR": lambda: cache.remember(int, "key"),
    **dict.fromkeys(("NDRANGE_SANITIZE", "NDRANGE_LEAKS", "NDRANGE_TRACE"), lambda: nd.Context("cpu").close()),
}


@pytest.mark.parametrize("variable", READERS)
def test_the_environment(variable, monkeypatch, tmp_path):
    rng, folder = random.Random(0), f"{tmp_path}/" * variable.endswith(("DIR", "TRACE"))
    monkeypatch.setenv("NDRANGE_CACHE_DIR", str(tmp_path / "cache"))
    for _ in range(40 if folder else 400):
        text = "".join(rng.choices(WORDS, k=rng.randint(1, 4)))
        monkeypatch.setenv(variable, folder + text.replace("..", "") if folder else text)
        with result_or_error(variable):
            READERS[variable]()


def test_a_level_of_the_log_that_does_not_exist(monkeypatch):
    monkeypatch.setenv("NDRANGE_LOG", "loud")
    with pytest.raises(ValueError, match="NDRANGE_LOG must be `debug` or `info`"):
        nd.Context("cpu")
