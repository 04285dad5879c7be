"""Our numbers and calls against Khronos's headers."""

import json
from pathlib import Path

import pytest
from hip.headers import assert_holds, takes

from ndrange.adapters.opencl import api
from ndrange.adapters.symbols import LETTERS
from ndrange.backends.spirv import kernel

INCLUDE = Path("/usr/include")


@pytest.mark.skipif(not (INCLUDE / "CL" / "cl_icd.h").exists(), reason="needs OpenCL's headers")
def test_opencl(tmp_path):
    conditions = [f"CL_{name} == {value}" for name, value in vars(api).items() if isinstance(value, int)]
    conditions += [f"CL_{name} == {number}" for number, name in api.ERRORS.items()]
    conditions += [f"offsetof(cl_icd_dispatch, {name}) == {8 * place}" for name, (place, _) in api.CORE.items()]
    for name, letters in ({name: letters for name, (_, letters) in api.CORE.items()} | api.EXTENSIONS).items():
        parameters, _, result = letters.partition(":")
        conditions += [takes(name, map(LETTERS.get, parameters))]
        conditions += [f"__is_pointer(decltype(result_of({name}))) == {int(result == 'p')}"]
    preamble = "#include <stddef.h>\n#include <CL/cl_icd.h>\ntemplate <class R, class... P> R result_of(R (*)(P...));"
    assert_holds(preamble, INCLUDE, conditions)


@pytest.mark.skipif(not (INCLUDE / "spirv").exists(), reason="needs SPIR-V's headers")
def test_spirv():
    enums = json.loads((INCLUDE / "spirv" / "unified1" / "spirv.json").read_text())["spv"]["enum"]
    values = {enum["Name"]: enum["Values"] for enum in enums}
    semantics, access = (
        {name: 1 << bit for name, bit in values[mask].items()} for mask in ("MemorySemantics", "MemoryAccess")
    )
    orders = [semantics[name] for name in ("Acquire", "Release", "AcquireRelease", "SequentiallyConsistent")]
    assert list(kernel.ORDERS.values()) == [0, *orders]
    assert semantics["WorkgroupMemory"] | semantics["CrossWorkgroupMemory"] == kernel.LOCAL_AND_GLOBAL_MEMORY
    assert (access["Volatile"], access["Aligned"]) == (kernel.VOLATILE, kernel.ALIGNED)
    assert values["ExecutionModel"]["Kernel"] == kernel.KERNEL_MODEL
