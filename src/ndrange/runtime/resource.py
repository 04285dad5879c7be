"""How things end. Public objects close, harmlessly twice, and work in a `with`; the rest go with their last user."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Self

from ndrange.errors import OutOfMemoryError


def when_collected(owner: object, release: Callable[..., object], *arguments: Any) -> None:
    """Not at exit, when other threads may still be at work and the system takes everything back anyway."""
    weakref.finalize(owner, release, *arguments).atexit = False


def start_thread(name: str, function: Callable[..., object], *arguments: Any) -> threading.Thread:
    """One that does not keep the program from ending."""
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise OutOfMemoryError(f"the system refused to start the thread `{name}`: {error}") from None
    return thread


class Resource:
    __slots__ = ()

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a `{type(self).__name__}` stands for part of this process, so it cannot be pickled or copied")


def read_handle(handle: object) -> int:
    if isinstance(handle, bool) or not isinstance(handle, int):
        raise TypeError(f"a native handle is an integer, not a `{type(handle).__name__}`")
    if not 0 <= handle < 2**64:
        raise ValueError(f"{handle} is not a native handle")
    return handle
