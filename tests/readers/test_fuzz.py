"""Any input is refused with a reason, or compiles. NDRANGE_TEST_SEEDS=START:END runs other inputs."""

import os
import random

import pytest
from readers import inputs

import ndrange as nd

COUNTS = {
    inputs.damaged_binary: 150,
    inputs.invented_binary: 100,
    inputs.damaged_spirv: 60,
    inputs.invented_spirv: 300,
    inputs.damaged_llvm: 80,
    inputs.invented_ptx: 150,
    inputs.invented_options: 30,
}


def compiles(read):
    try:
        read().build(device="cpu")
    except (nd.CompileError, nd.UnsupportedError):
        return False
    except ValueError as error:
        if "groups hold" not in str(error) and "bytes of local memory" not in str(error):
            raise
        return False
    return True


@pytest.mark.parametrize("make", COUNTS, ids=lambda make: make.__name__)
def test_input_is_refused_or_compiles(make):
    outcomes = set()
    for seed in range(*map(int, os.environ.get("NDRANGE_TEST_SEEDS", f"0:{COUNTS[make]}").split(":"))):
        try:
            outcomes.add(compiles(make(random.Random(seed))))
        except Exception as error:
            error.add_note(f"NDRANGE_TEST_SEEDS={seed}:{seed + 1}")
            raise
    assert outcomes == {False, True} or "NDRANGE_TEST_SEEDS" in os.environ
