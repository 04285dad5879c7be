"""Reads what kernels left for the host, faults and printed output, and clears it. See `ir.abi`."""

from __future__ import annotations

import ctypes
import sys
import warnings
import weakref
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ndrange.adapters.protocol import Stream
from ndrange.compiler.artifacts import Site, Size
from ndrange.errors import KernelError
from ndrange.ir import abi
from ndrange.runtime.layout import view_memory

# The words of a report of which one is nonzero when there is something to read.
TELLTALES = tuple(abi.field_offset(abi.REPORT, name) // 8 for name in ("fault_site", "print_overflowed", "printed"))


class KnownSite:
    """Reports can name the site for as long as this object lives."""

    def __init__(self, site: Site) -> None:
        self.site = site


_sites: weakref.WeakValueDictionary[int, KnownSite] = weakref.WeakValueDictionary()


def register_sites(sites: Mapping[int, Site]) -> list[KnownSite]:
    return [_sites.setdefault(key % 2**64, KnownSite(site)) for key, site in sites.items()]


class Fault(NamedTuple):
    site: Site
    work_item: Size
    details: list[int]


class Report:
    """A stream's report."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        memory = (ctypes.c_char * abi.REPORT.itemsize).from_address(stream.report)
        self._words = memoryview(memory).cast("B").cast("Q")
        self._fields = view_memory(stream.report, (1,), abi.REPORT)[0]

    def is_empty(self) -> bool:
        words, (fault, overflow, printed) = self._words, TELLTALES
        return not (words[fault] or words[overflow] or words[printed])

    def take(self) -> KernelError | None:
        """Write out what was printed, and return the fault, if any. Requires that the stream is idle."""
        control = np.zeros(1, abi.CONTROL)
        self._stream.copy(control.ctypes.data, self._stream.control, control.nbytes)
        self._stream.synchronize()
        count = min(int(control["print_cursor"][0]), abi.PRINT_WORDS)
        nbytes = abi.field_offset(abi.REPORT, "printed") + 8 * max(count, 1)
        self._stream.fetch_report(nbytes)
        printed, overflowed = self._fields["printed"][:count].tolist(), self._fields["print_overflowed"]
        fault = self.fault()
        # In this order, Ctrl-C cannot leave kernels stopped with no fault to tell of it.
        self._stream.fill(self._stream.control, b"\0", control.nbytes)
        ctypes.memset(self._stream.report, 0, nbytes)
        if printed:
            from ndrange.ir.printf import as_written

            sys.stdout.write(as_written(_decode(printed), sys.stdout))
        if overflowed:
            message = f"kernels printed more than {abi.PRINT_WORDS:,} values between two waits; the rest is lost"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return fault and _as_error(fault)

    def fault(self) -> Fault | None:
        if not (key := int(self._fields["fault_site"])):
            return None
        site = _sites[key].site
        details = self._fields["details"][: len(site.dtypes)].tolist()
        return Fault(site, tuple(self._fields["work_item"].tolist()), details)


def _as_error(fault: Fault) -> KernelError | None:
    """None for a sanitizer's finding, which its layer explains."""
    from ndrange.ir.reports import fault_error

    site, work_item, details = fault
    return None if site.kind == "finding" else fault_error(site.kind, site.text, site.location, work_item, details)


def _decode(words: list[int]) -> str:
    from ndrange.ir.reports import format_print

    pieces, start = [], 0
    while start < len(words) and words[start]:
        site = _sites[words[start]].site
        end = start + 1 + len(site.dtypes)
        pieces.append(format_print(site.style, site.text, site.dtypes, words[start + 1 : end]))
        start = end
    return "".join(pieces)
