import os
import shutil
import tempfile

import pytest

import ndrange as nd
from ndrange.runtime.launcher.prebuild import prebuild

os.environ.setdefault("NDRANGE_VERIFY", "1")
os.environ.setdefault("OCL_ICD_VENDORS", os.devnull)  # OpenCL's compilers are slow, so its devices must be asked for
prebuild.give_up()  # so that a third launch is always a native one


def pytest_configure(config):
    """A run has a cache of its own, unless one is named. Its worker processes inherit it."""
    if not os.environ.get("NDRANGE_CACHE_DIR"):
        folder = os.environ["NDRANGE_CACHE_DIR"] = tempfile.mkdtemp(prefix="ndrange-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture(params=nd.devices(), ids=str)
def device(request):
    return request.param


@pytest.fixture
def queue(device):
    """A queue on each device in turn; `ONEAPI_DEVICE_SELECTOR` narrows the choice."""
    with nd.Queue(device) as queue:
        yield queue
