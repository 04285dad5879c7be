"""The steps of a plan that read an array of PyTorch or CuPy, and make sure that its library's stream is the same."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from ndrange.runtime import dlpack, foreign
from ndrange.runtime.launcher import objects, tables
from ndrange.runtime.launcher.plan import PlanWriter, Source, Unplannable

_EXPORT = operator.methodcaller("__dlpack__", stream=-1)


def guard_tensor(plan: PlanWriter, source: Source, dtype: np.dtype[Any]) -> Source:
    """Returns the source of an ndarray that describes it."""
    value, device = source.value, foreign.device_of(source.value) if foreign.is_foreign(source.value) else None
    stream = device and foreign.current_stream(value, device)
    fields = {"dtype_object": plan.keep(dtype), "item_bytes": dtype.itemsize}
    if foreign.is_array_of("torch", value) and dtype.kind != "c" and (api := dlpack.exchange_api(type(value))):
        place, element = dlpack.identify(value.detach().__dlpack__(stream=-1 if stream else None))
        plan.step(tables.CALL, source, typed=True, first=id(False), second=plan.keep(type(value).is_neg))
        fields |= {"first": api.read_tensor, "width": 1}
        if stream and api.current_stream not in plan.asked:
            plan.asked.add(api.current_stream)
            fields |= {"second": api.current_stream, "target": int(stream.owner.cuda_stream)}
    elif device and stream and foreign.is_array_of("cupy", value):
        place, element = dlpack.identify(_EXPORT(value))
        if (ask := sys.modules["cupy"].cuda.get_current_stream) not in plan.asked:
            plan.asked.add(ask)
            plan.step(tables.CALL, Source.constant(device.index), first=plan.keep(stream.owner), second=plan.keep(ask))
        fields |= {"first": plan.keep(_EXPORT), "second": plan.keep(dlpack.UNVERSIONED) + objects.BYTES_DATA}
    else:
        raise Unplannable
    plan.step(tables.TENSOR, source, typed=True, offset=place, natural=element, **fields)
    return Source(None, tables.PREVIOUS)
