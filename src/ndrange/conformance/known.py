"""The one table of expected failures. A row's check still runs, and fails the suite if it passes."""

from __future__ import annotations

import re
from typing import NamedTuple

import ndrange as nd


class Crash(Exception):
    """Stands for a check that ended its process or did not return."""


class Known(NamedTuple):
    """`driver` is a regular expression, searched for in the platform's name followed by its version."""

    check: str
    backend: str
    driver: str
    raises: type[BaseException]
    reason: str


KNOWN: list[Known] = []


def find(check: str, device: nd.Device) -> Known | None:
    driver = f"{device.platform.name} {device.platform.version}"
    rows = (row for row in KNOWN if (row.check, row.backend) == (check, device.backend))
    return next((row for row in rows if re.search(row.driver, driver)), None)
