"""The state of one running program."""

from __future__ import annotations

import contextlib
import itertools
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ndrange.compat.programs.api.addresses import Addresses
from ndrange.compat.programs.api.calls import Code, Failure, require
from ndrange.compat.programs.api.order import Stream, Streams
from ndrange.compat.programs.api.symbols import Symbols
from ndrange.errors import DeviceError, KernelError, SanitizerError
from ndrange.runtime.channel import task
from ndrange.runtime.context import Context
from ndrange.runtime.layers.sites import CallSite
from ndrange.sanitize.findings import Finding, Mention
from ndrange.sanitize.report import Tally

if TYPE_CHECKING:
    from ndrange.compat.programs.api.launches import Entry
    from ndrange.compat.programs.build import Executable
    from ndrange.compat.programs.library import Library

T = TypeVar("T")

_FIRST_HANDLE = 1 << 12
_ENDS_A_LAUNCH = ("out-of-bounds", "use-after-free", "misaligned", "null-pointer")


class Session:
    def __init__(self, context: Context, executable: Executable, library: Library) -> None:
        self.context, self.device = context, context.devices[0]
        self.programs, self.library = executable.programs, library
        self.handles: dict[int, Any] = {}
        self._numbers = itertools.count(_FIRST_HANDLE, 16)
        self.streams = Streams(context, self.handles, executable.recipe.stream_per_thread)
        self.addresses = Addresses()
        self.symbols = Symbols(context, self.addresses)
        self.kernels: dict[int, Entry] = {}  # by the address of the host's stub
        self.limits: dict[int, int] = {}
        self.lasting_error = 0
        self.findings = Tally()
        self.status, self.ended = 0, threading.Event()

    def new_handle(self, thing: object) -> int:
        """None is ever used twice, so a stale one is always refused."""
        handle = next(self._numbers)
        self.handles[handle] = thing
        return handle

    def lookup(self, handle: int, kind: type[T], code: Code = Code.InvalidResourceHandle) -> T:
        thing = self.handles.get(handle)
        if not isinstance(thing, kind):
            raise Failure(code)
        return thing

    def own_streams(self) -> set[Stream]:
        """Those that the program has made, and not destroyed."""
        return {thing for thing in list(self.handles.values()) if isinstance(thing, Stream)} - {self.streams.legacy}

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """For whatever waits for the device. A fault is noted, and the call goes on."""
        require(task.channel is None, Code.NotPermitted)  # a host function would wait for itself
        with self._noting_faults():
            yield
        if self.symbols.managed and not self.lasting_error:
            self.symbols.fetch_managed()

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except (KernelError, DeviceError) as error:
            self.note_fault(error)

    def synchronize(self, streams: list[Stream] | None = None) -> None:
        with self.waiting():
            for stream in self.streams.all() if streams is None else streams:
                if stream.capture is None:
                    with self._noting_faults():
                        stream.queue.wait()

    def note_fault(self, error: KernelError | DeviceError) -> None:
        if isinstance(error, SanitizerError):
            for finding in error.findings:
                self.findings.add(finding)
            if any(finding.kernel and finding.kind in _ENDS_A_LAUNCH for finding in error.findings):
                self.set_lasting_error(Code.IllegalAddress)
        elif not self.lasting_error:
            sys.stdout.flush()
            print(error if isinstance(error, KernelError) else f"error: {error}", file=sys.stderr, flush=True)
            text = str(error).partition("\n")[0].lower()
            kinds = {"assertion": Code.Assert, "illegal_address": Code.IllegalAddress}
            self.set_lasting_error(next((kinds[word] for word in kinds if word in text), Code.LaunchFailure))

    def set_lasting_error(self, code: int) -> None:
        self.lasting_error = int(code)
        self.library.set_lasting_error(self.lasting_error)

    def site(self) -> CallSite | None:
        """The line of the present call, if a finding may need it."""
        return self.library.call_site() if self.context.sanitizers else None

    def misuse(self, kind: str, message: str, *others: tuple[CallSite | None, str]) -> Failure:
        """The failure of a call with a bad pointer. It never reaches the context, so its finding is made here."""
        if self.context.sanitizers:
            places = tuple(Mention(*site, role=role) for site, role in [(self.site(), ""), *others] if site)
            for layer in self.context.layers:
                layer.misused(Finding(kind, message, places))
        return Failure()
