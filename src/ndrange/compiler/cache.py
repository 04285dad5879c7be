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
import stat
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

DEFAULT_MEGABYTES = 256
_FOLDERS = 16  # named by a key's first hexadecimal digit
_SUFFIX = ".ndrange"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def directory() -> str:
    if chosen := os.environ.get("NDRANGE_CACHE_DIR"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("ndrange", appauthor=False)


def size_limit() -> int:
    megabytes = os.environ.get("NDRANGE_CACHE_MEGABYTES") or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise ValueError(f"NDRANGE_CACHE_MEGABYTES must be a whole number, not {megabytes!r}")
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
    """Stands for the compiler: our sources and headers, and the versions of what they run on."""
    import llvmlite

    digest = hashlib.sha256(f"{sys.version_info[:2]} {np.__version__} {llvmlite.__version__}".encode())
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
    path = _path(key)
    try:
        with open(path, "rb", buffering=0, opener=_open_entry) as file:
            if not _is_trusted(os.fstat(file.fileno())):
                return None
            content = file.read()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, payload):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the least recently used go first
    return pickle.loads(payload)


def store(key: str, value: object) -> None:
    path, payload = _path(key), pickle.dumps(value)
    folder, temporary = os.path.dirname(path), f"{path}.{os.urandom(8).hex()}{_SUFFIX}"
    if len(payload) + _CHECKSUM_BYTES > size_limit() // _FOLDERS:
        return  # it would push out all others, and then go too
    try:
        os.makedirs(directory(), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(_checksum(key, payload) + payload)
        os.replace(temporary, path)
        _trim(folder)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def remember(build: Callable[[], T], *parts: object) -> T:
    """What `build` returns, from the cache if it has been built for equal `parts`."""
    key = make_key(*parts)
    value: T | None = load(key)
    if value is None:
        value = build()
        store(key, value)
    return value


def _path(key: str) -> str:
    return os.path.join(directory(), key[0], key + _SUFFIX)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _open_entry(path: str, flags: int) -> int:
    """In a shared cache another user could leave a link to some file of ours, or a pipe that never ends."""
    folder = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        return os.open(os.path.basename(path), flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    finally:
        os.close(folder)


def _is_trusted(status: os.stat_result) -> bool:
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _trim(folder: str) -> None:
    """Remove the oldest entries, and what killed writers left, until the folder is within its share."""
    entries = []
    with os.scandir(folder) as listing:
        for entry in listing:
            if entry.name.endswith(_SUFFIX):
                with contextlib.suppress(FileNotFoundError):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    room = size_limit() // _FOLDERS
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
