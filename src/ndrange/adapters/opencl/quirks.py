"""The one table of what drivers do that their queries do not tell."""

from __future__ import annotations

import re
from typing import NamedTuple


class Quirk(NamedTuple):
    """`driver` is a regular expression for the platform's name, a colon and the device's kind."""

    driver: str
    adds: str
    removes: str
    reason: str


QUIRKS = [
    Quirk(r"Intel.*:cpu", "slow_builds", "", "2026.2 keeps no cache of programs"),
    Quirk(r"Intel.*:cpu", "fragile_lanes", "", "2026.2 aborts at a ballot in a kernel that it failed to vectorize"),
    Quirk(r"Intel.*:cpu", "", "lanes_64", "2026.2 aborts at a ballot of 64 lanes"),
    Quirk(r"Portable.*", "", "sub_groups", "7.1 builds sub-group functions on barriers, which all items must reach"),
    Quirk(r"Portable.*", "repeats_loads", "", "7.1 loads again after a barrier, and may share a struct's field"),
    Quirk(r"Portable.*", "splits_joins", "", "7.1 loses branches that join after a conditional barrier"),
    Quirk(r"Portable.*", "steps_loops", "", "7.1 adds barriers to inner loops, and then mixes up the items' values"),
    Quirk(r"Portable.*", "repeats_first", "", "7.1 runs the first item twice before a conditional barrier"),
    Quirk(r"NVIDIA.*", "membar", "", "OpenCL C 1.2 has no fence beyond the group, but the driver takes PTX's"),
    Quirk(r"NVIDIA.*", "early_shifts", "", "580 may compute `(-x >> k) + c` as `c - (x >> k)`, but not with `bfe`"),
    Quirk(r"NVIDIA.*", "fixed_nulls", "", "580 refuses a launch once an argument has been both null and SVM"),
]

FAULT_STATUS = -9999  # what NVIDIA's driver 580 answers to any call after a wild access


def correct(features: set[str], platform: str, kind: str) -> None:
    for quirk in (quirk for quirk in QUIRKS if re.fullmatch(quirk.driver, f"{platform}:{kind}")):
        features.update(quirk.adds.split())
        features.difference_update(quirk.removes.split())
