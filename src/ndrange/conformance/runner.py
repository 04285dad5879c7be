"""Runs checks in a child process, so that a driver that crashes or hangs costs one check and not the run."""

from __future__ import annotations

import faulthandler
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

import ndrange as nd
from ndrange.conformance.harness import Check, Result, all_checks, judge, run_check
from ndrange.conformance.known import Crash


def run_checks(checks: Sequence[Check], device: nd.Device, seconds: float) -> Iterator[tuple[Check, Result]]:
    """Each check has `seconds` to end."""
    waiting = list(checks)
    environment = {"NDRANGE_SUPPRESSIONS": os.path.join(os.path.dirname(__file__), "suppressions.txt"), **os.environ}
    while waiting:
        command = [sys.executable, "-m", __name__, device.name, str(seconds), *(check.name for check in waiting)]
        with tempfile.TemporaryFile() as log:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as child:
                assert child.stdout is not None
                for line in child.stdout:
                    yield waiting.pop(0), Result(*json.loads(line))
            if waiting:
                log.seek(0)
                detail = f"{log.read().decode(errors='replace')}the process ended with status {child.returncode}"
                yield waiting[0], judge(waiting.pop(0), device, Crash, detail)


def _serve(device: str, seconds: str, *names: str) -> None:
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what drivers and checks print is no result
    faulthandler.enable()
    checks, found = {check.name: check for check in all_checks()}, nd.default_queue(device).device
    for name in names:
        faulthandler.dump_traceback_later(float(seconds), exit=True)
        print(json.dumps(run_check(checks[name], found)), file=results, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
