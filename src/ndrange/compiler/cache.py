"""The disk cache. An entry is whole or it is ignored, and a cache that cannot be used only costs time.

Entries are written under a temporary name and renamed, so processes need no locks. They hold code, so only those that
no other user could have written are read. Each of the cache's folders keeps its share of the size limit.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import re
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

DEFAULT_MEGABYTES = 256
_FOLDERS = 16  # named by a key's first hexadecimal digit
_SUFFIX = ".ndrange"
_BLOCK_BYTES = 4096  # in which disks count
# Listing a full folder takes as long as a small compile, so it is done by lot: on average so many times while a share
# is written. A trim leaves one part in `_SLACK` free, which the next all but surely comes in time to keep.
_TRIMS_PER_SHARE, _SLACK = 256, 16
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def directory() -> str:
    if chosen := os.environ.get("NDRANGE_CACHE_DIR"):
        return os.path.expanduser(chosen)
    import platformdirs

    try:
        return platformdirs.user_cache_dir("ndrange", appauthor=False)
    except RuntimeError as error:  # the user has no home, as in some containers
        raise FileNotFoundError(str(error)) from None


def size_limit() -> int:
    megabytes = os.environ.get("NDRANGE_CACHE_MEGABYTES") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch("[0-9]{1,9}", megabytes):
        raise ValueError(f"NDRANGE_CACHE_MEGABYTES must be a whole number of up to nine digits, not {megabytes!r}")
    return int(megabytes) << 20


def file_digest(path: str) -> bytes | None:
    """None if the file cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return hashlib.sha256(file.read()).digest()
    except OSError:
        return None


@functools.cache
def fingerprint() -> str:
    """Stands for the compiler: our sources and headers, the versions of what they run on, and the architecture."""
    import llvmlite

    versions = sys.version_info[:2], np.__version__, llvmlite.__version__, os.uname().machine
    digest = hashlib.sha256(repr(versions).encode())
    for folder, folders, files in os.walk(_PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(files):
            digest.update(os.fsencode(name) + (file_digest(os.path.join(folder, name)) or b""))
    return digest.hexdigest()


def make_key(*parts: object) -> str:
    """The key for `parts`, whose `repr` must say all about them."""
    return hashlib.sha256(ascii((fingerprint(), parts)).encode()).hexdigest()


def load(key: str) -> Any:
    """The value stored under `key`, or None."""
    try:
        with _folder(key) as folder, open(key + _SUFFIX, "rb", buffering=0, opener=_opener(folder)) as file:
            _require_trusted(file.fileno())
            content = file.read()
            with contextlib.suppress(OSError):
                os.utime(file.fileno())  # the least recently used go first
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return pickle.loads(payload) if checksum == _checksum(key, payload) else None


def store(key: str, value: object) -> None:
    payload, share = pickle.dumps(value), size_limit() // _FOLDERS
    size, room = _on_disk(len(payload) + _CHECKSUM_BYTES), share - share // _SLACK
    if size > room:
        return  # it would push out all others, and then go too
    with contextlib.suppress(OSError), _folder(key, create=True) as folder:
        _write(folder, key + _SUFFIX, _checksum(key, payload) + payload)
        if int.from_bytes(os.urandom(8)) % share < size * _TRIMS_PER_SHARE:
            _trim(folder, room)


def remember(build: Callable[[], T], *parts: object) -> T:
    """What `build` returns, from the cache if it has been built for equal `parts`."""
    key = make_key(*parts)
    value: T | None = load(key)
    if value is None:
        value = build()
        store(key, value)
    return value


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


@contextlib.contextmanager
def _folder(key: str, create: bool = False) -> Iterator[int]:
    """A descriptor, so that nobody can swap the folder once it has been checked."""
    path = os.path.join(root := directory(), key[0])
    if create:
        os.makedirs(root, 0o700, exist_ok=True)
        os.makedirs(path, 0o700, exist_ok=True)
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _require_trusted(folder)  # or another user could move some file of ours into it
        yield folder
    finally:
        os.close(folder)


def _opener(folder: int) -> Callable[[str, int], int]:
    """It follows no link, and waits for no pipe."""
    return lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)


def _require_trusted(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if status.st_uid not in (os.geteuid(), 0) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user could have written it")


def _write(folder: int, name: str, content: bytes) -> None:
    temporary = f"{os.urandom(8).hex()}.{name}"
    try:
        with open(temporary, "xb", opener=_opener(folder)) as file:
            file.write(content)
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=folder)
        raise


def _on_disk(nbytes: int) -> int:
    return -(-nbytes // _BLOCK_BYTES) * _BLOCK_BYTES


def _trim(folder: int, room: int) -> None:
    """Remove the oldest entries, and what killed writers left, until the rest fit in `room`."""
    entries = []
    for name in os.listdir(folder):
        if name.endswith(_SUFFIX):
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                entries.append((status.st_mtime_ns, _on_disk(status.st_size), name))
    for _, size, name in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=folder)
