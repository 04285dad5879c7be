"""Cooperative groups. A kernel that synchronizes its grid is launched with all its blocks resident at once."""

from __future__ import annotations

from ndrange.language import grid_barrier


class GridGroup:
    """All threads of the launch."""

    def sync(self) -> None:
        """Wait for every thread of the grid. Those that have returned count as arrived."""
        grid_barrier()


_GRID = GridGroup()


def this_grid() -> GridGroup:
    return _GRID
