"""`Kernel`: what is launched, whichever language it was written in."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ndrange.compiler.artifacts import Size
from ndrange.ir import Signature
from ndrange.runtime import foreign
from ndrange.runtime.array import Array
from ndrange.runtime.code import Binding, Code
from ndrange.runtime.commands import Command, Mark
from ndrange.runtime.device import Device, find_device
from ndrange.runtime.event import Event, checked_events
from ndrange.runtime.geometry import Geometry, group_shape, max_group_size, read_geometry, read_size
from ndrange.runtime.launch import Launch, allocations_of, cautious_facts, total_local_memory
from ndrange.runtime.launcher import Plans, objects
from ndrange.runtime.options import read_count
from ndrange.runtime.pickling import Portable
from ndrange.runtime.queue import Queue, checked_queue, default_queue
from ndrange.runtime.resource import Resource, read_handle

if TYPE_CHECKING:
    from ndrange.runtime.native import NativeLaunch
    from ndrange.runtime.program import Program

_GEOMETRY_KEYWORDS = {"global_size", "num_groups", "local_size", "global_offset", "local_memory", "cooperative"}
LAUNCH_KEYWORDS = frozenset({*_GEOMETRY_KEYWORDS, "queue", "wait_for"})


class Binder(Protocol):
    """A language's part in a launch."""

    name: str
    signature: Signature
    plans: Plans

    def bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any], queue: Queue, geometry: Geometry) -> Binding:
        """Check the arguments, and find the code for them."""

    def describe(self, subject: Any, local_size: Size) -> Code:
        """The code for a `Binding.subject`, or for None if there has been no launch."""


@dataclass(frozen=True, slots=True)
class KernelInfo:
    """A kernel on one device. Local memory is the static bytes per group, private memory the bytes per work-item."""

    max_group_size: int
    local_memory: int
    private_memory: int
    sub_group_size: int
    max_sub_groups: int
    required_local_size: Size | None
    required_sub_group_size: int | None


@objects.with_vectorcall
class Kernel(Portable, Resource):
    """A kernel from `@nd.kernel` or `Program.kernel`. Call it to launch it."""

    # The native launcher reads `_plans`, and takes over the calls that one of them fits.
    __slots__ = ("__dict__", "__weakref__", "_plans")

    def __init__(self, binder: Binder, program: Program | None = None) -> None:
        self.name, self.signature, self.program = binder.name, binder.signature, program
        self._binder: Binder | None = binder
        self._plans = binder.plans
        self._specialized: tuple[object, Size] | None = None
        self._plans.attach(self)

    def _open_binder(self) -> Binder:
        if self._binder is None:
            raise ValueError(f"the kernel `{self.name}` is closed")
        return self._binder

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Event:
        """Launch, with the keywords below beside the kernel's own arguments.

        `global_size` or `num_groups`, and optionally `local_size` and `global_offset`: one to three integers.
        `local_memory`: bytes of dynamic local memory. `cooperative`: run all groups at once.
        `queue`: by default the arguments', else the default queue. `wait_for`: events that must come first.
        """
        values = (*arguments, *(value for name, value in keywords.items() if name not in LAUNCH_KEYWORDS))
        queue, others = _choose_queue(keywords.get("queue"), values)
        wait_for = checked_events(keywords.get("wait_for"))
        layers = queue.context.layers
        command = (layers[0].prepare if len(layers) == 1 else Kernel.prepare)(self, arguments, keywords, queue)
        may_move = keywords.get("queue") is None and isinstance(command, Launch) and command.has_only_loans
        if may_move and (guest := foreign.guest_queue(_arrays(values), queue)):
            command = self.prepare(arguments, keywords, guest)
            assert isinstance(command, Launch)
            command.in_place_of, queue = queue, guest
        if others:
            wait_for = (*wait_for, *(Event.now(other) for other in others if not other.open_channel().recording))
        event = queue.submit(command, wait_for)
        if isinstance(command, Launch) and not (wait_for or queue.context.layers):
            self._plans.learn(command, arguments, keywords)
            self._plans.attach(self)
        return event

    def prepare(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any], queue: Queue) -> Command:
        """The checked and compiled command for a call, for `Queue.submit`."""
        binder = self._open_binder()
        named = {name: value for name, value in keywords.items() if name not in LAUNCH_KEYWORDS}
        geometry = read_geometry(keywords, binder.signature, queue.device)
        binding = binder.bind(arguments, named, queue, geometry)
        self._plans.latest[0] = binding.subject, geometry.local_size
        command: Command
        if 0 in geometry.global_size:
            command = Mark(allocations_of(binding))
        else:
            for layer in queue.context.layers:
                binding = layer.bind(binding, geometry, queue)
            command = Launch(self.name, binding, geometry, queue)
        command.origin = self, {name: keywords[name] for name in keywords.keys() & _GEOMETRY_KEYWORDS}
        return command

    def fixed_code(self) -> Code | None:
        """That of every launch; None where it follows from the arguments, as a Python kernel's does."""
        return self._open_binder().describe(None, (1, 1, 1)) if self.signature.arguments else None

    def specialize(self, /, *arguments: Any, **named: Any) -> Kernel:
        """Translate for these arguments without a launch, so that `info` can describe the result."""
        binder = self._open_binder()
        sizes = {"num_groups": 1, "local_size": named.pop("local_size", None)}
        queue, _ = _choose_queue(named.pop("queue", None), (*arguments, *named.values()))
        geometry = read_geometry(sizes, binder.signature, queue.device)
        subject = binder.bind(arguments, named, queue, geometry).subject
        specialized = Kernel(binder, self.program)
        specialized._specialized = self._plans.latest[0] = subject, geometry.local_size
        return specialized

    def _describe(self, device: Device, local_size: tuple[int, ...] = ()) -> tuple[Code, Size]:
        binder = self._open_binder()
        subject, latest_size = self._specialized or self._plans.latest[0] or (None, ())
        if not local_size and math.prod(latest_size) <= max_group_size(binder.signature, device):
            local_size = latest_size
        size = group_shape(local_size, binder.signature, device)
        return binder.describe(subject, size), size

    def info(self, device: Device | str | None = None) -> KernelInfo:
        device = find_device(device)
        code, local_size = self._describe(device)
        variant = code.variant(device, cautious_facts(code, local_size))
        largest = max_group_size(code.signature, device)
        return KernelInfo(
            max_group_size=largest,
            local_memory=variant.local_bytes,
            private_memory=variant.function.private_bytes,
            sub_group_size=code.sub_group_size,
            max_sub_groups=-(-largest // code.sub_group_size),
            required_local_size=code.signature.required_local_size,
            required_sub_group_size=code.signature.sub_group_size,
        )

    def max_cooperative_groups(
        self, local_size: int | tuple[int, ...], local_memory: int = 0, device: Device | str | None = None
    ) -> int:
        """The most groups that a launch with `cooperative=True` may have."""
        device, local_memory = find_device(device), read_count(local_memory, "local_memory")
        code, size = self._describe(device, read_size(local_size, "local_size"))
        variant = code.variant(device, cautious_facts(code, size))
        fits = total_local_memory(variant, local_memory) <= device.properties.local_memory_bytes
        return variant.function.resident_groups(local_memory) if fits else 0

    @classmethod
    def from_native(
        cls,
        handle: int,
        device: Device | str | None = None,
        *,
        parameters: Sequence[Any] | None = None,
        owned: bool = False,
    ) -> Kernel:
        """From the handle of an open kernel of ours, or from a `CUfunction` with `parameters` such as these:

        `["float32*", "const float32*", "void*", "int32", np.dtype("i4,f4")]`
        """
        from ndrange.runtime.native import find_binder, foreign_binder

        handle = read_handle(handle)
        if parameters is None:
            return cls(find_binder(handle))
        if owned:
            raise ValueError("a native function belongs to its module: give that to `Program.from_native`")
        if not handle:
            raise ValueError("the handle of the function is null")
        return cls(foreign_binder(f"{handle:#x}", handle, parameters, find_device(device), None))

    @property
    def native_handle(self) -> int:
        """That on the default device."""
        return self.native_handle_on()

    def native_handle_on(self, device: Device | str | None = None) -> int:
        """On CUDA, the `CUfunction` that `info` describes. On the CPU, a number that is good only for `from_native`."""
        from ndrange.runtime.native import export_variant

        device = find_device(device)
        code, local_size = self._describe(device)
        return export_variant(self._open_binder(), code.variant(device, cautious_facts(code, local_size)))

    def native_launch(self, /, *arguments: Any, **keywords: Any) -> NativeLaunch:
        """Check and pack a call as a launch would, for someone else to launch through the driver."""
        from ndrange.runtime.native import NativeLaunch

        queue, _ = _choose_queue(keywords.get("queue"), (*arguments, *keywords.values()))
        launch = self.prepare(arguments, keywords, queue)
        takes_block = queue.device.adapter.target.kind in ("cuda", "hip")
        if not takes_block or not isinstance(launch, Launch) or launch.stages or launch.is_split:
            raise ValueError(
                "a native launch needs a GPU of CUDA or HIP, arrays that are on it, and a size that fills one grid"
            )
        variant, binding = launch.variant, launch.binding
        handle, block = variant.function.handle, bytes(binding.block)
        return NativeLaunch(handle, block, launch.tiles, variant.threads, binding.local_memory, launch)

    def close(self) -> None:
        self._binder, self._plans, self.program = None, Plans(), None

    def __reduce__(self) -> Any:
        """Kernels that are pickled together go on sharing their program, and so its variables."""
        return Portable.__reduce__(self) if self.program is None else self.recipe()

    def recipe(self) -> Any:
        binder: Any = self._open_binder()
        if self.program is not None:
            return type(self.program).kernel, (self.program, self.name)
        return binder.recipe() if hasattr(binder, "recipe") else Resource.__reduce__(self)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"


def _choose_queue(given: Queue | None, values: Iterable[Any]) -> tuple[Queue, list[Queue]]:
    """The launch's queue. If the user named none, also the arguments' other queues, which the launch must follow."""
    if given is not None:
        return checked_queue(given), []
    arrays = list(_arrays(values))
    queues = list(dict.fromkeys(array.open_queue() for array in arrays if isinstance(array, Array)))
    if queues:
        return queues[0], queues[1:]
    return default_queue(next(filter(None, map(foreign.device_of, arrays)), None)), []


def _arrays(values: Iterable[Any]) -> Iterator[Any]:
    """The arrays that are not NumPy's."""
    for value in values:
        if isinstance(value, tuple):
            yield from _arrays(value)
        elif isinstance(value, Array) or foreign.is_foreign(value):
            yield value
