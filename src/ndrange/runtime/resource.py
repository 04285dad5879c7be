"""What all public objects share: they close, harmlessly twice, and work in a `with`."""

from __future__ import annotations

from typing import Self


class Resource:
    __slots__ = ()

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
