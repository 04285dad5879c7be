"""A plug-in with only the required part of the adapter protocol. It poses as a GPU, and runs on the CPU."""

import ndrange as nd
from ndrange.adapters.protocol import Adapter, Properties, Stream


class BareStream(Stream):
    def __init__(self, inner):
        for name in (
            "handle",
            "control",
            "report",
            "copy",
            "fill",
            "launch",
            "mark",
            "is_idle",
            "synchronize",
            "close",
        ):
            setattr(self, name, getattr(inner, name))


class BareAdapter(Adapter):
    handle = target = None

    def __init__(self, inner):
        self.handle, self.target = 77, inner.target
        self.allocate, self.free, self.load = inner.allocate, inner.free, inner.load
        self.create_stream = lambda: BareStream(inner.create_stream())
        self.properties = Properties(
            backend="bare",
            index=0,
            kind="gpu",
            model="Bare",
            compute_units=2,
            memory_bytes=1 << 30,
            local_memory_bytes=1 << 16,
            max_group_size=1024,
            max_local_size=(1024, 1024, 64),
            max_groups=(2**31 - 1, 65535, 65535),
            max_parameter_bytes=4096,
            sub_group_sizes=(32,),
            shares_host_memory=False,
            memory_kinds=("device", "host"),
            concurrent_queues=True,
        )


def discover():
    return [BareAdapter(nd.default_queue("cpu").device.adapter)]
