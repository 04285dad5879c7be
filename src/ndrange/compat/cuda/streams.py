"""Devices, streams and events. The default stream is ndrange's default queue, and is ordered with all the others."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ndrange.compiler.forks import new_lock
from ndrange.errors import DeviceError
from ndrange.runtime import device as runtime
from ndrange.runtime.event import Event as QueueEvent
from ndrange.runtime.position import Position
from ndrange.runtime.queue import Queue, default_queue

# The features of this generation are the ones that every device has, if need be in software.
PORTABLE_CAPABILITY = (7, 5)


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device:
    """A device as Numba describes it. In a `with`, it is the thread's current one."""

    WARP_SIZE = 32

    def __init__(self, id: int, device: runtime.Device) -> None:
        self.id, self.nd, properties = id, device, device.properties
        self.name = properties.model
        self.MULTIPROCESSOR_COUNT = properties.compute_units
        self.MAX_THREADS_PER_BLOCK = min(properties.max_group_size, 1024)
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = map(
            min, properties.max_local_size, (1024, 1024, 64)
        )
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = map(
            min, properties.max_groups, (2**31 - 1, 65535, 65535)
        )
        self.MAX_SHARED_MEMORY_PER_BLOCK = min(properties.local_memory_bytes, 48 << 10)
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = properties.local_memory_bytes
        self.COOPERATIVE_LAUNCH = int(properties.cooperative)
        self.supports_float16 = True
        self._context: Context | None = None

    @property
    def compute_capability(self) -> tuple[int, int]:
        if self.nd.backend != "cuda":
            return PORTABLE_CAPABILITY
        return divmod(int(self.nd.adapter.target.processor.removeprefix("sm_").rstrip("af")), 10)

    @property
    def context(self) -> Context:
        if self._context is None:
            self._context = Context(self)
        return self._context

    def reset(self) -> None:
        """Finish all work, and start again with new streams."""
        if (context := self._context) is not None:
            try:
                context.synchronize()
            finally:
                context.renew()

    def __enter__(self) -> Context:
        current.outer = (*current.outer, current.context)
        current.context = self.context
        return self.context

    def __exit__(self, *exception: object) -> None:
        current.context, current.outer = current.outer[-1], current.outer[:-1]

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} {self.name!r} on {self.nd}>"


class Context:
    """A device's streams. `latest` was the last to be given work; `active` ones have had some since the default one."""

    def __init__(self, device: Device) -> None:
        self.device, self.nd = device, device.nd
        self.default = self.latest = Stream(self, default_queue(device.nd))
        self.active: weakref.WeakSet[Stream] = weakref.WeakSet()
        self.streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        self.lock = new_lock()

    def renew(self) -> None:
        self.default.queue = default_queue(self.nd)

    def synchronize(self) -> None:
        for stream in (*self.streams, self.default):
            stream.queue.wait()

    def get_memory_info(self) -> MemoryInfo:
        total = self.nd.properties.memory_bytes
        return MemoryInfo(total if self.nd.free_memory is None else self.nd.free_memory, total)

    def reset(self) -> None:
        self.device.reset()


class Stream:
    """Work that runs in order. As in CUDA, it also follows and precedes that of the default stream."""

    def __init__(self, context: Context, queue: Queue) -> None:
        self.context, self.queue = context, queue

    def take_turn(self) -> Queue:
        """The queue, ready for more work."""
        context = self.context
        with context.lock:
            if self is context.default:
                ahead = [QueueEvent.now(stream.queue) for stream in context.active]
                context.active.clear()
            else:
                ahead = [] if self in context.active else [QueueEvent.now(context.default.queue)]
                context.active.add(self)
            if ahead:
                self.queue.mark(wait_for=ahead)
            context.latest = self
        return self.queue

    @property
    def handle(self) -> int:
        return self.queue.native_handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def synchronize(self) -> None:
        if self is self.context.default:
            self.context.synchronize()
        else:
            self.queue.wait()

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Call `callback(stream, status, arg)` on another thread, in its turn."""
        self.take_turn().host_task(callback, self, 0, arg)

    def async_done(self) -> Any:
        """A future of the running event loop, which gives this stream once its work so far has ended."""
        import asyncio

        loop = asyncio.get_running_loop()
        future = loop.create_future()

        def finish() -> None:
            if not future.done():
                future.set_result(self)

        self.take_turn().mark().add_callback(lambda event: loop.call_soon_threadsafe(finish))
        return future

    def __repr__(self) -> str:
        return f"<{'Default CUDA' if self is self.context.default else 'CUDA'} stream on {self.context.nd}>"


class Event:
    """A point in a stream."""

    def __init__(self, timing: bool = True) -> None:
        self.timing = timing
        self._event: QueueEvent | None = None
        self._time: Position | None = None

    def record(self, stream: Any = 0) -> None:
        queue = resolve_stream(stream).take_turn()
        self._time = queue.open_channel().mark(timed=True) if self.timing else None
        self._event = queue.mark()

    def query(self) -> bool:
        return self._event is None or self._event.done

    def synchronize(self) -> None:
        if self._event is not None:
            self._event.wait()

    def wait(self, stream: Any = 0) -> None:
        """Hold the stream's later work until this event."""
        if self._event is not None:
            resolve_stream(stream).take_turn().mark(wait_for=[self._event])

    def elapsed_time(self, evtend: Event) -> float:
        """The milliseconds from this event to a later one."""
        if self._time is None or evtend._time is None:
            raise ValueError("both events must have `timing=True`, and have been recorded")
        self.synchronize()
        evtend.synchronize()
        return 1000 * evtend._time.seconds_since(self._time)


class _Current(threading.local):
    context: Context | None = None
    outer: tuple[Context | None, ...] = ()


current = _Current()


class DeviceList(Sequence[Device]):
    """The devices of the default one's kind, which comes first. They are found on first use."""

    @functools.cached_property
    def _devices(self) -> list[Device]:
        first = runtime.default_device()
        others = [each for each in runtime.devices() if each.backend == first.backend and each is not first]
        return list(itertools.starmap(Device, enumerate([first, *others])))

    def forget(self) -> None:
        """Look again on the next use, since the default device has changed."""
        vars(self).pop("_devices", None)
        current.context = None

    def __getitem__(self, index: Any) -> Any:
        return self._devices[index]

    def __len__(self) -> int:
        return len(self._devices)

    @property
    def current(self) -> Device:
        return current_context().device

    def __repr__(self) -> str:
        return ", ".join(map(repr, self))


gpus = DeviceList()


def current_context(devnum: int | None = None) -> Context:
    if devnum is not None:
        if not 0 <= devnum < len(gpus):
            raise DeviceError(f"no device {devnum}; the devices are {gpus!r}")
        current.context = gpus[devnum].context
    if current.context is None:
        current.context = gpus[0].context
    assert current.context is not None
    return current.context


def resolve_stream(stream: Any) -> Stream:
    if isinstance(stream, Stream):
        return stream
    if hasattr(stream, "__cuda_stream__"):
        return external_stream(stream.__cuda_stream__()[1])
    if stream is None or (isinstance(stream, int) and stream == 0):
        return current_context().default
    raise TypeError(f"expected a stream or 0, not {stream!r}")


def _add_stream(make_queue: Callable[..., Queue]) -> Stream:
    context = current_context()
    result = Stream(context, make_queue(context.nd, context=context.default.queue.context))
    context.streams.add(result)
    return result


def stream() -> Stream:
    return _add_stream(Queue)


def external_stream(ptr: int) -> Stream:
    """Wrap a stream of the driver's, which must outlast the result."""
    return _add_stream(functools.partial(Queue.from_native, ptr))


def default_stream() -> Stream:
    return current_context().default


def event(timing: bool = True) -> Event:
    return Event(timing)


def synchronize() -> None:
    """Wait for all work on the current device, and raise its first fault."""
    current_context().synchronize()


def select_device(device_id: int) -> Device:
    return current_context(device_id).device


def get_current_device() -> Device:
    return current_context().device


def list_devices() -> DeviceList:
    return gpus


def close() -> None:
    """Finish the thread's work, and forget its choice of device."""
    context, current.context = current.context, None
    if context is not None:
        context.reset()


def is_available() -> bool:
    """True unless the environment selects no device: the CPU counts as one."""
    try:
        return len(gpus) > 0
    except DeviceError:
        return False


def detect() -> bool:
    """Print the devices."""
    print(f"Found {len(gpus)} CUDA devices")
    for device in gpus:
        print(f"id {device.id}  {device.name}  ({device.nd})  [SUPPORTED]")
    return len(gpus) > 0
