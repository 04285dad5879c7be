"""Our numbers, layouts and calls against `ze_api.h`. LEVEL_ZERO_INCLUDE may name a folder with a newer one."""

import ctypes
import os
from pathlib import Path

import pytest
from hip.headers import assert_holds, takes

from ndrange.adapters.level_zero import api
from ndrange.adapters.symbols import LETTERS

FOLDER = Path(os.environ.get("LEVEL_ZERO_INCLUDE", "/usr/include"))
HEADER = FOLDER / "level_zero" / "ze_api.h"
NEWER = (
    "CommandListHostSynchronize",
    "API_VERSION_1_7",
    "COMMAND_QUEUE_FLAG_IN_ORDER",
    "counter_based",
    "COUNTER_BASED",
)


@pytest.mark.skipif(not HEADER.exists(), reason="needs Level Zero's headers")
def test_everything_agrees_with_the_header():
    constants = {name: value for name, value in vars(api).items() if name.isupper()}
    conditions = [f"ZE_{name} == {value}" for name, value in constants.items() if isinstance(value, int)]
    conditions += [
        f'!__builtin_strcmp(ZE_{name}, "{text}")' for name, text in constants.items() if isinstance(text, str)
    ]
    conditions += [f"ZE_RESULT_ERROR_{name} == {number}" for number, name in api.ERRORS.items()]
    conditions += [takes(f"ze{name}", map(LETTERS.get, letters)) for name, letters in api.FUNCTIONS.items()]
    for name, layout in {**api.LAYOUTS, "driver_extension_properties": api.Extension}.items():
        conditions += [f"sizeof(ze_{name}_t) == {ctypes.sizeof(layout)}"]
        conditions += [f"offsetof(ze_{name}_t, {key}) == {getattr(layout, key).offset}" for key, _ in layout._fields_]
    for name, (number, _) in api.STRUCTURES.items():
        spelling = name.upper().replace("EVENT_POOL_COUNTER_BASED", "COUNTER_BASED_EVENT_POOL")
        conditions += [f"ZE_STRUCTURE_TYPE_{spelling} == {number}"]
    if "ZE_API_VERSION_1_9" not in HEADER.read_text():
        conditions = [condition for condition in conditions if not any(word in condition for word in NEWER)]
    assert_holds("#include <level_zero/ze_api.h>", FOLDER, conditions)
