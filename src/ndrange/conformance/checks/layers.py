"""Layers: what they see, and the leak check, the log and the trace."""

from __future__ import annotations

import contextlib
import io
import json
import logging
import os
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check
from ndrange.conformance.tools import bump, counters


class _Witness(nd.Layer):
    def __init__(self) -> None:
        self.seen: list[str] = []

    def allocated(self, block: Any, queue: nd.Queue) -> None:
        self.seen.append(f"+{block.purpose}")

    def release(self, block: Any, proceed: Callable[[], None]) -> None:
        self.seen.append(f"-{block.purpose}")
        proceed()

    def submit(self, queue: nd.Queue, command: Any, wait_for: Any, proceed: Callable[[Any, Any], nd.Event]) -> nd.Event:
        self.seen.append(command.name)
        return proceed(command, wait_for)


@check("layers")
def nothing_gets_past_a_layer(queue: nd.Queue) -> None:
    witness = _Witness()
    with nd.Context(queue.device, layers=[witness], sanitize="") as context:
        own = context.default_queue()
        x = counters(own)
        for _ in range(4):
            bump(x)
        with own.record() as graph:
            bump(x)
            own.copy(x[:1], x[1:2])
        graph.run(wait_for=[own.host_task(int)]).wait()
        graph.close()
        x.free()
        assert witness.seen == ["+array", "fill", *["add"] * 4, "host task", "add", "copy", "-array"]


@check("leak check")
def leaks_are_reported_with_their_lines(queue: nd.Queue) -> None:
    leaks = nd.LeakCheck()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with nd.Context(queue.device, layers=[leaks], sanitize="") as context:
            kept = nd.Queue(context=context)
            array = nd.empty(100, np.uint8, queue=kept)
            nd.empty(200, np.uint8, queue=context.default_queue())
            nd.Queue(context=context).close()
            found = leaks.live()
    assert [(leak.what, leak.file) for leak in found] == [
        ("100 bytes of device memory", __file__),
        ("a queue", __file__),
    ]
    assert found[0].line == found[1].line + 1 and array.nbytes == 100
    assert f"100 bytes of device memory, made at {__file__}:{found[0].line}" in str(caught[0].message)


@check("logging")
def the_log_goes_through_logging(queue: nd.Queue) -> None:
    logger, text = logging.getLogger("ndrange"), io.StringIO()
    with contextlib.ExitStack() as cleanup:
        context = cleanup.enter_context(nd.Context(queue.device, layers=[nd.Log()]))
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler := logging.StreamHandler(text))
        cleanup.callback(logger.removeHandler, handler)
        bump(counters(context.default_queue())).wait()
    assert all(part in text.getvalue() for part in ("16 bytes of device memory", "launch of add", "freed", "waited"))


@check("tracing")
def the_trace_has_calls_and_a_track_for_each_queue(queue: nd.Queue) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        with nd.Context(queue.device, layers=[nd.Trace(path)]) as context:
            for _ in range(2):
                with nd.Queue(context=context) as own:
                    bump(counters(own, 1 << 16))
        with open(path, "rb") as file:
            entries = json.load(file)
    groups = {entry["args"]["name"]: entry["pid"] for entry in entries if entry["name"] == "process_name"}
    launches = sorted((entry for entry in entries if entry["name"] == "add"), key=lambda entry: entry["ts"])
    calls, work = ([entry for entry in launches if entry["pid"] == groups[name]] for name in ("host", "devices"))
    assert len(calls) == len({entry["tid"] for entry in work}) == 2
    assert all(call["ts"] <= run["ts"] and run["dur"] > 0 for call, run in zip(calls, work, strict=True))
