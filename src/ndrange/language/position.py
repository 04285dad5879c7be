"""Where a work-item is in its launch. `dimension` is 0, 1 or 2, and 0 varies fastest."""

from __future__ import annotations

from ndrange.language.primitives import only_in_kernels


def global_id(dimension: int = 0) -> int:
    """The item's position in the whole launch, plus the launch's `global_offset`."""
    only_in_kernels()


def local_id(dimension: int = 0) -> int:
    """The item's position in its group."""
    only_in_kernels()


def group_id(dimension: int = 0) -> int:
    """The group's position in the launch."""
    only_in_kernels()


def global_size(dimension: int = 0) -> int:
    """The number of items in the launch."""
    only_in_kernels()


def local_size(dimension: int = 0) -> int:
    """The number of items in a group."""
    only_in_kernels()


def num_groups(dimension: int = 0) -> int:
    """The number of groups in the launch."""
    only_in_kernels()
