import pytest

from ndrange.pytest_plugin import as_default


@pytest.fixture(autouse=True)
def on_each_device(device):
    with as_default(device):
        yield
