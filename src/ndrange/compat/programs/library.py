"""A program's host code, loaded into this process."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ndrange.errors import CompileError
from ndrange.runtime.layers.sites import CallSite

if TYPE_CHECKING:
    from ndrange.compat.programs.lines import Lines

_Dispatch = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64)


class Library:
    def __init__(self, image: bytes) -> None:
        self._image = image
        # It is loaded from memory, since the folders for temporary files may forbid code.
        with open(os.memfd_create("program"), "wb") as file:
            file.write(image)
            file.flush()
            try:
                self._shim = ctypes.CDLL(f"/proc/self/fd/{file.fileno()}")
            except OSError as error:
                raise CompileError(f"error: cannot load the program: {error}") from None
        self._shim.ndrange_call_site.restype = ctypes.c_int64
        self._start = ctypes.c_int64.from_address(self._shim._handle).value  # the first member of a `link_map`

    def run(self, dispatch: Callable[[int], int], arguments: Sequence[str]) -> None:
        """Never returns."""
        buffers = [ctypes.create_string_buffer(os.fsencode(argument)) for argument in arguments]
        pointers = (ctypes.c_void_p * (len(buffers) + 1))(*map(ctypes.addressof, buffers))
        self._shim.ndrange_run(_Dispatch(dispatch), len(buffers), pointers)

    def set_lasting_error(self, code: int) -> None:
        self._shim.ndrange_set_lasting_error(code)

    @functools.cached_property
    def _lines(self) -> Lines:
        from ndrange.compat.programs.lines import Lines

        return Lines(self._image)

    def site_before(self, address: int) -> CallSite | None:
        """The line of the instruction that ends at an address, such as a call."""
        return self._lines.find(address - 1 - self._start)

    def call_site(self) -> CallSite | None:
        """The line of the API call that this thread is in."""
        address = self._shim.ndrange_call_site()
        return self.site_before(address) if address else None
