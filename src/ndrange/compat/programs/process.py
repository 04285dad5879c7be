"""Runs a built program in this process, which it takes over: one program, and then `leave`.

`main` runs on a thread of its own. The caller's thread stays free to report when the program ends, from whichever
thread it calls `exit`.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import io
import os
import resource
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ndrange.compat.programs import api
from ndrange.compat.programs.api.session import Session
from ndrange.compat.programs.build import Executable
from ndrange.compat.programs.library import Library
from ndrange.errors import SanitizerError
from ndrange.runtime.context import Context
from ndrange.runtime.layers import sites
from ndrange.sanitize.findings import Finding

LEAST_STACK_BYTES = 256 << 20  # the program shares its stack with the compiler, and untouched pages cost nothing

_libc = ctypes.CDLL(None)


class Outcome(NamedTuple):
    """`findings` are the sanitizers', leaks among them. They have not been printed."""

    status: int
    findings: list[Finding]


def run(executable: Executable, context: Context, arguments: Sequence[str] = ()) -> Outcome:
    """Run the program on the context's first device, and close the context."""
    library = Library(executable.library)
    session = Session(context, executable, library)
    sites.foreign_sites.append(library.call_site)
    sys.stdout.flush()
    sys.stdout = _StandardOutput()
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):  # which Python has taken for itself
        if number != signal.SIGINT or signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, signal.SIG_DFL)
    name = os.path.splitext(executable.recipe.sources[0][0])[0]
    usual = threading.stack_size(max(LEAST_STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[0]))
    threading.Thread(target=library.run, args=(api.dispatcher(session), [name, *arguments]), daemon=True).start()
    threading.stack_size(usual)
    session.ended.wait()
    try:
        context.close()
    except SanitizerError as error:
        session.note_fault(error)
    return Outcome(session.status, session.findings.take())


def leave(status: int) -> NoReturn:
    """End the process. Python cannot shut down as usual under the program's threads, which may still call it."""
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)


class _StandardOutput(io.TextIOBase):
    """C's `stdout`, so that what kernels print stays in order with what the host prints."""

    errors = "surrogateescape"

    def write(self, text: str) -> int:
        data = text.encode(errors=self.errors)
        _libc.fwrite(data, ctypes.c_size_t(1), ctypes.c_size_t(len(data)), ctypes.c_void_p.in_dll(_libc, "stdout"))
        return len(text)

    def flush(self) -> None:
        _libc.fflush(ctypes.c_void_p.in_dll(_libc, "stdout"))
