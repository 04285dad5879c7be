"""How CPython and NumPy lay out their objects, and how a class of ours gets a native `__call__`."""

from __future__ import annotations

import ctypes
from typing import Any, TypeVar

import numpy as np

Class = TypeVar("Class", bound=type)

# A build without the GIL has larger headers, and the launcher, which relies on the GIL, is not used there.
HEADER = 16
HAVE_USUAL_LAYOUT = object.__basicsize__ == HEADER

TYPE = 8
PAYLOAD = HEADER  # a cell's contents, a NumPy scalar's value, or the only slot of a class
LENGTH = HEADER
TUPLE_ITEMS = tuple.__basicsize__
LIST_ITEMS = HEADER + 8  # a pointer to them
BYTES_DATA = bytes.__basicsize__ - 1
VOID_DATA, VOID_DTYPE = HEADER + 8, HEADER + 16  # of a structured scalar

NDARRAY = np.dtype(
    [
        ("header", "i8", 2),
        ("data", "i8"),
        ("rank", "i4"),
        ("padding", "i4"),
        ("extents", "i8"),
        ("steps", "i8"),
        ("owner", "i8"),
        ("descriptor", "i8"),
        ("flag_bits", "i4"),
    ]
)
C_CONTIGUOUS, WRITEABLE = 0x1, 0x400

_HAVE_VECTORCALL = 1 << 11
_SLOT_MEMBERS, _SIZE_MEMBER, _READ_ONLY = 72, 19, 1
_get_function = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("PyCFunction_GetFunction", ctypes.pythonapi))


class _Member(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("offset", ctypes.c_ssize_t),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Slot(ctypes.Structure):
    _fields_ = (("slot", ctypes.c_int), ("value", ctypes.c_void_p))


class _Spec(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basic_size", ctypes.c_int),
        ("item_size", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.POINTER(_Slot)),
    )


def slot_offset(cls: type, name: str) -> int:
    """Where instances hold one of their `__slots__`. The descriptor has a type and two names, then its member."""
    member = ctypes.POINTER(_Member).from_address(id(getattr(cls, name)) + object.__basicsize__ + 24)
    return int(member.contents.offset)


def c_function(method: object) -> int:
    """The address of the code behind a built-in method."""
    return int(_get_function(method))


def with_vectorcall(base: Class) -> Class:
    """A subclass whose instances end in a function pointer. Calls go there, or to `__call__` while it is null."""
    members = (_Member * 2)(_Member(b"__vectorcalloffset__", _SIZE_MEMBER, base.__basicsize__, _READ_ONLY))
    slots = (_Slot * 2)(_Slot(_SLOT_MEMBERS, ctypes.addressof(members)))
    spec = _Spec(f"ndrange.{base.__name__}".encode(), base.__basicsize__ + 8, 0, _HAVE_VECTORCALL, slots)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
    cls: Any = create(("PyType_FromSpecWithBases", ctypes.pythonapi))(ctypes.byref(spec), (base,))
    cls.__doc__, cls._definition = base.__doc__, (spec, members)
    return cls  # type: ignore[no-any-return]


def set_vectorcall(instance: object, function: int) -> None:
    ctypes.c_void_p.from_address(id(instance) + type(instance).__basicsize__ - 8).value = function
