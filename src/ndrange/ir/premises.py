"""Premises: what a launch can prove about a kernel's integers from its arguments and sizes alone.

The compiler writes a short program of interval arithmetic, whose inputs are fields of the launch's block. A launch runs
it, and takes a variant that counts on the premises that came out true: an index is in range, a sum fits in 32 bits.

An end of an interval at `LIMIT` or `-LIMIT` stands for all numbers from there on. Arithmetic that gets there yields
`ANY`, so a finite result also proves that nothing wrapped. `NOTHING` is the value of code that never runs.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

LIMIT = 1 << 31
MOST_STEPS = 400
ANY, NOTHING = (-LIMIT, LIMIT), (LIMIT, -LIMIT)

(
    CONSTANT,  # from `first` to `second`
    FIELD,  # the `second` bytes at offset `first` in the block
    LOCAL_SIZE,  # along the axis `first`
    REQUIRE,  # only in `needed`: the step `first` must be true
    JOIN,  # this and all below take the results of the steps `first` and `second`
    MEET,
    MIN,
    MAX,
    LESS,  # 1 or 0
    WHEN,  # the first if the second is true, and else anything
    UNSIGNED,  # the first, read without a sign
    AT_MOST,  # the first, where it is at most the second less `gap`
    AT_LEAST,
    UNSIGNED_AT_MOST,
    UNSIGNED_AT_LEAST,
    EXCEPT,  # the first, where it differs from the second
    ONWARD,  # all that the first could reach by steps of the second, if it never wrapped
    AND,
    REMAINDER,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    OR,  # or exclusive or
) = range(26)


class Step(NamedTuple):
    action: int
    first: int
    second: int = 0
    gap: int = 0


class Premises(NamedTuple):
    """`claims` gives the step that decides each premise, by a key that equal premises share in every process."""

    steps: tuple[Step, ...] = ()
    claims: tuple[tuple[int, int], ...] = ()

    def proved(self, block: bytes | bytearray, local_size: tuple[int, ...]) -> list[int]:
        """The keys of those that hold for a launch."""
        results: list[tuple[int, int]] = []
        for action, first, second, gap in self.steps:
            if action == CONSTANT:
                results.append((first, second))
            elif action == LOCAL_SIZE:
                results.append(point(local_size[first]))
            elif action == FIELD:
                results.append(point(int.from_bytes(block[first : first + second], "little", signed=True)))
            else:
                results.append(combine(action, gap, *results[first], *results[second]))
        return [key for key, step in self.claims if is_true(results[step][0])]

    def resting_on(self, offsets: Collection[int]) -> set[int]:
        """The keys of those that depend on the block's fields at these offsets."""
        tainted: list[bool] = []
        for action, first, second, _ in self.steps:
            tainted.append(
                tainted[first] or tainted[second] if action >= JOIN else action == FIELD and first in offsets
            )
        return {key for key, step in self.claims if tainted[step]}

    def needed(self, keys: Collection[int], local_size: tuple[int, ...]) -> list[Step]:
        """The steps that test these premises again, for launches with the same local size. The fields come first."""
        kept = self.keeping(keys)
        sizes = {Step(LOCAL_SIZE, axis): Step(CONSTANT, size, size) for axis, size in enumerate(local_size)}
        return [*(sizes.get(step, step) for step in kept.steps), *(Step(REQUIRE, step) for _, step in kept.claims)]

    def _order(self, index: int) -> tuple[bool, int]:
        return self.steps[index].action != FIELD, index

    def keeping(self, keys: Collection[int]) -> Premises:
        claims = [(key, step) for key, step in self.claims if key in keys]
        used = {step for _, step in claims}
        for index, step in reversed(list(enumerate(self.steps))):
            if index in used and step.action >= JOIN:
                used.update((step.first, step.second))
        places = {index: place for place, index in enumerate(sorted(used, key=self._order))}
        steps = (
            step._replace(first=places[step.first], second=places[step.second]) if step.action >= JOIN else step
            for step in map(self.steps.__getitem__, places)
        )
        return Premises(tuple(steps), tuple((key, places[step]) for key, step in claims))


# The native launcher compiles the functions below, so they keep to the kernel language.


def point(number: Any) -> Any:
    clamped = max(-LIMIT, min(number, LIMIT))
    return clamped, clamped


def is_true(low: Any) -> Any:
    return low > 0


def combine(action: Any, gap: Any, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    if action == JOIN:
        return min(low, other_low), max(high, other_high)
    if low > high or other_low > other_high:
        return NOTHING
    if action >= ADD:
        if min(low, other_low) == -LIMIT or max(high, other_high) == LIMIT:
            return ANY
        low, high = _compute(action, low, high, other_low, other_high)
        return (low, high) if low > -LIMIT and high < LIMIT else ANY
    low, high = _bound(action, gap, low, high, other_low, other_high)
    return (low, high) if low <= high else NOTHING


def _compute(action: Any, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    """For finite operands."""
    if action == ADD:
        return low + other_low, high + other_high
    if action == SUBTRACT:
        return low - other_high, high - other_low
    if action == MULTIPLY:
        a, b, c, d = low * other_low, low * other_high, high * other_low, high * other_high
        return min(a, b, c, d), max(a, b, c, d)
    if action == DIVIDE and other_low > 0:
        least = low // other_high if low >= 0 else -(-low // other_low)
        return least, high // other_low if high >= 0 else -(-high // other_high)
    if action == SHIFT_LEFT and other_low >= 0 and other_high < 32:
        return min(low << other_low, low << other_high), max(high << other_low, high << other_high)
    if action == SHIFT_RIGHT and other_low >= 0 and other_high < 32:
        return min(low >> other_low, low >> other_high), max(high >> other_low, high >> other_high)
    if action == OR and min(low, other_low) >= 0:
        ones = high | other_high
        for distance in (1, 2, 4, 8, 16):
            ones |= ones >> distance
        return 0, ones
    return ANY


def _bound(action: Any, gap: Any, low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    """For operands that may be infinite."""
    if action == LESS:
        is_never = other_high <= low and other_high < LIMIT and low > -LIMIT
        return (1, 1) if high < other_low else (0, 0) if is_never else (0, 1)
    if action == WHEN:
        return (low, high) if is_true(other_low) else ANY
    if action == UNSIGNED:
        return (low, high) if low >= 0 else (0, LIMIT)
    if action == MIN:
        return min(low, other_low), min(high, other_high)
    if action == MAX:
        return max(low, other_low), max(high, other_high)
    if action == MEET:
        return max(low, other_low), min(high, other_high)
    if action == AT_MOST or (action == UNSIGNED_AT_MOST and other_low >= 0):
        most = max(other_high - gap, -LIMIT) if other_high < LIMIT else LIMIT
        return low if action == AT_MOST else max(low, 0), min(high, most)
    if action == AT_LEAST or (action == UNSIGNED_AT_LEAST and min(low, other_low) >= 0):
        return max(low, min(other_low + gap, LIMIT)) if other_low > -LIMIT else low, high
    if action == EXCEPT and other_low == other_high and abs(other_low) < LIMIT:
        return low + 1 if low == other_low else low, high - 1 if high == other_low else high
    if action == ONWARD:
        return low if other_low >= 0 else -LIMIT, high if other_high <= 0 else LIMIT
    if action == AND:
        most = min(high if low >= 0 else LIMIT, other_high if other_low >= 0 else LIMIT)
        return (0, most) if max(low, other_low) >= 0 else ANY
    if action == REMAINDER:
        is_known = other_low > 0 and other_high < LIMIT
        return (max(min(low, 0), 1 - other_high), min(max(high, 0), other_high - 1)) if is_known else ANY
    return low, high
