"""Says what was wrong with an address, and what has leaked."""

from __future__ import annotations

from ndrange.ir import Location
from ndrange.sanitize.checked import PLACE_WORDS, Site
from ndrange.sanitize.findings import Finding, counted, finding
from ndrange.sanitize.protocol import Launch, Place, Record, Sanitizer


class AddressSanitizer(Sanitizer):
    def variant(self, launch: Launch) -> bool:
        """Whether to check alignment too."""
        return "address" in self.host.chosen

    def launch_word(self, launch: Launch, name: str) -> int:
        """The map of the program's heap; see `library.sanitize.heap`."""
        assert launch.variables is not None
        state, nbytes = launch.variables.state, launch.checked.notes["address"] // 4 + 4
        if name not in state:
            state[name] = launch.queue.allocate(nbytes)
            launch.queue.fill(state[name].address, nbytes)
            launch.queue.share()
        return int(state[name].address)

    def explain(self, record: Record) -> Finding:
        if record.site.what in ("heap", "free"):
            return _explain_heap(record.site, *record.details)
        (align, is_atomic), size = record.site.data, record.details[PLACE_WORDS] % 2**64
        access = f"{'atomic ' * is_atomic}{record.site.what} of {counted(size, 'byte')}"
        return _explain_access(access, record.site.location, self.host.place(record), size, align)

    def close(self) -> None:
        for block in self.host.blocks() if "address" in self.host.chosen else ():
            if block.must_be_freed:
                message = f"an allocation of {counted(block.size, 'byte')} was never freed"
                self.host.report(finding("leak", message, block.allocated))


def _explain_heap(site: Site, end: int, size: int = 0) -> Finding:
    if site.what == "free":
        message = "second free of a block" if end else "free of a pointer that is not the start of a block"
        return finding("invalid-free", f"{message} from a kernel's `malloc`", site.location)
    access = f"{'write' if site.data else 'read'} of {counted(size, 'byte')}"
    if end < 0:
        return finding("use-after-free", f"{access} in a block that a kernel has freed", site.location)
    return finding("out-of-bounds", f"{access} outside of a block from a kernel's `malloc`", site.location)


def _explain_access(access: str, location: Location | None, place: Place, size: int, align: int) -> Finding:
    """For one that is known to be bad."""
    root, block, offset = place.root, place.block, place.offset
    if root.kind == "none":
        which = f"the null pointer `{root.name}`" if root.name else "a null pointer"
        return finding("null-pointer", f"{access} through {which}" + f", at offset {offset:,}" * bool(offset), location)
    if root.kind == "global" and block is None:
        message = f"{access} at address {offset % 2**64:#x}, which is in no allocation of this context"
        return finding("out-of-bounds", message, location)
    made = place.origin
    if block and block.ended and not place.size:
        message = f"{access} at offset {offset:,} of {place.name}, whose {counted(block.size, 'byte')} had been freed"
        return finding("use-after-free", message, location, made, (block.freed, "freed here"))
    if offset >= 0 and offset + size <= place.size:
        message = f"{access} at offset {offset:,} of {place.name} needs an address that is a multiple of {align}"
        return finding("misaligned", message, location, made)
    if offset < 0:
        distance = f"starts {counted(-offset, 'byte')} before"
    else:
        distance = f"ends {counted(offset + size - place.size, 'byte')} after"
    message = f"{access} at offset {offset:,} {distance} {place.name}, which has {counted(place.size, 'byte')}"
    return finding("out-of-bounds", message, location, made)


SANITIZER = AddressSanitizer
