"""A stream's `launch` for native callers, in the kernel language."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.protocol import COMMAND
from ndrange.language.primitives import address, field_pointer, host_call, pointer

DRIVER_FUNCTIONS = ("launch", "launch_cooperative", "current_context", "set_context", "record_event", "wait_for_event")
# Unless `event` is 0, each launch follows the work of the stream `lender`, and precedes its later work.
STREAM = np.dtype(
    [(name, "i8") for name in ("stream", "context", "callers_context", "lender", "event", *DRIVER_FUNCTIONS)]
)


def _order(stream: Any, first: Any, then: Any) -> Any:
    status = np.int32(0)
    if stream.event != 0:
        status = host_call(stream.record_event, np.int32, stream.event, first)
        status = status or host_call(stream.wait_for_event, np.int32, then, stream.event, np.uint32(0))
    return status


def submit(stream_address: Any, command_address: Any) -> Any:
    """See `Shortcut`. The driver blocks while its queue is full, so the GIL is let go."""
    stream, command = pointer(stream_address, STREAM)[0], pointer(command_address, COMMAND)[0]
    thread_state = host_call("PyEval_SaveThread", np.int64)
    host_call(stream.current_context, np.int32, address(field_pointer(stream, "callers_context")))
    switches = stream.callers_context != stream.context
    if switches:
        host_call(stream.set_context, np.int32, stream.context)
    status = _order(stream, stream.lender, stream.stream) or host_call(
        stream.launch_cooperative if command.cooperative else stream.launch,
        np.int32,
        command.function,
        np.uint32(command.tiles[0]),
        np.uint32(command.tiles[1]),
        np.uint32(command.tiles[2]),
        np.uint32(command.threads[0]),
        np.uint32(command.threads[1]),
        np.uint32(command.threads[2]),
        np.uint32(command.local_memory),
        stream.stream,
        address(field_pointer(command, "block")),
        0,  # only `launch` has this parameter, and the caller removes arguments from the stack
    )
    status = status or _order(stream, stream.stream, stream.lender)
    if switches and stream.callers_context != 0:
        host_call(stream.set_context, np.int32, stream.callers_context)
    host_call("PyEval_RestoreThread", None, thread_state)
    return np.int64(status)
