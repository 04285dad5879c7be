"""`ndrange devices`."""

from __future__ import annotations

from ndrange.cli.failures import reported


def list_devices() -> None:
    """List the devices, and say why each missing back end is missing."""
    from rich.console import Console
    from rich.table import Table

    from ndrange.runtime.device import default_device, devices, missing_backends

    with reported():
        found, missing = devices(), missing_backends()
        default = default_device() if found else None
    table = Table("device", "model", "units", "memory", "largest group", "", box=None, pad_edge=False)
    for device in found:
        limits = device.properties
        numbers = (str(limits.compute_units), f"{limits.memory_bytes / 2**30:.1f} GiB", str(limits.max_group_size))
        table.add_row(device.name, limits.model, *numbers, "default" if device is default else "")
    Console(markup=False, highlight=False).print(table)
    print()
    for device in (device for device in found if device.properties.untested):
        print(f"{device} is untested: its adapter has never run on such hardware")
    for backend, reason in missing.items():
        print(f"{backend} is missing: {reason}")
