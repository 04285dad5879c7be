"""Reads what an AMDGPU code object tells the driver."""

import io
import struct

_NOTE, _METADATA = 4, 32


def _unpack(stream):
    """The part of MessagePack that the metadata uses."""

    def number(nbytes):
        return int.from_bytes(stream.read(nbytes), "big")

    tag = number(1)
    if tag < 0x80:
        return tag
    if tag < 0x90 or tag == 0xDE:
        return {_unpack(stream): _unpack(stream) for _ in range(number(2) if tag == 0xDE else tag & 15)}
    if tag < 0xA0 or tag == 0xDC:
        return [_unpack(stream) for _ in range(number(2) if tag == 0xDC else tag & 15)]
    if tag < 0xC0 or tag == 0xD9:
        return stream.read(number(1) if tag == 0xD9 else tag & 31).decode()
    return tag == 0xC3 if tag in (0xC2, 0xC3) else number({0xCC: 1, 0xCD: 2, 0xCE: 4}[tag])


def length(header):
    """From the first 64 bytes, as the driver must find it: the section headers come last."""
    start, size, count = struct.unpack_from("<Q10xHH", header, 40)
    return start + size * count


def metadata(code):
    assert code[:4] == b"\x7fELF" and length(code) == len(code)
    assert (code[7], code[8]) == (64, 3), "for HSA, in version 5"
    assert struct.unpack_from("<HH", code, 16) == (3, 224), "a shared object for AMDGPU"
    start, size, count = struct.unpack_from("<Q14xHH", code, 32)
    segments = (struct.unpack_from("<I4xQ", code, start + size * index) for index in range(count))
    (offset,) = (offset for kind, offset in segments if kind == _NOTE)
    _, nbytes, kind, owner = struct.unpack_from("<III8s", code, offset)
    assert (kind, owner) == (_METADATA, b"AMDGPU\0\0")
    return _unpack(io.BytesIO(code[offset + 20 : offset + 20 + nbytes]))


def kernels(code):
    return {kernel[".name"]: kernel for kernel in metadata(code)["amdhsa.kernels"]}
