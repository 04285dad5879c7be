"""The xoroshiro128+ generator of Blackman and Vigna, which gives the same numbers as Numba's.

Each thread has a state of its own, 2**64 steps after that of the one before. The functions that take `states` and an
`index` work in kernels, and on NumPy arrays on the host.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ndrange.compat.cuda.arrays import DeviceNDArray, device_array, to_device
from ndrange.compat.cuda.dispatcher import jit
from ndrange.compat.cuda.intrinsics import grid
from ndrange.compat.cuda.type_system import from_dtype

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
xoroshiro128p_type = from_dtype(xoroshiro128p_dtype)

_BITS = 128
_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB  # the polynomial of 2**64 steps
_WORD = 2**64 - 1


def _rotate(word: Any, count: int) -> Any:
    return word << count | word >> (64 - count)


def xoroshiro128p_next(states: Any, index: Any) -> Any:
    """The next 64 bits."""
    state = states[index]
    first, second = state["s0"], state["s1"]
    mixed = first ^ second
    state["s0"], state["s1"] = _rotate(first, 55) ^ mixed ^ (mixed << 14), _rotate(mixed, 36)
    return np.add(first, second)


def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    """A number from 0 up to 1."""
    return np.float64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    """A number from 0 to 1."""
    return np.float32(xoroshiro128p_uniform_float64(states, index))


def _box_muller(real: Any, states: Any, index: Any) -> Any:
    radius, angle = xoroshiro128p_uniform_float32(states, index), xoroshiro128p_uniform_float32(states, index)
    return np.sqrt(real(-2) * np.log(radius)) * np.cos(real(math.tau) * angle)


def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    """A number of the standard normal distribution. It takes two steps."""
    return _box_muller(np.float32, states, index)


def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    """A number of the standard normal distribution. It takes two steps."""
    return _box_muller(np.float64, states, index)


def _seeded(seed: int) -> int:
    """One step of SplitMix64."""
    word = (int(seed) + 0x9E3779B97F4A7C15) & _WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _WORD
    return word ^ word >> 31


@functools.cache
def _jump_matrix() -> Any:
    """A jump is linear in the state's bits. This is where it takes each state that has one bit set."""
    units = np.array([((1 << bit) & _WORD, (1 << bit) >> 64) for bit in range(_BITS)], xoroshiro128p_dtype)
    images = np.zeros(2 * _BITS, np.uint64)
    for bit in range(_BITS):
        if _JUMP >> bit & 1:
            images ^= units.view(np.uint64)
        xoroshiro128p_next(units, slice(None))
    return images.view(xoroshiro128p_dtype)


@jit
def _multiply(matrix: Any, sources: Any, targets: Any) -> None:
    index = grid(1)
    if index < len(targets):
        first = second = np.uint64(0)
        for half, word in enumerate((sources[index]["s0"], sources[index]["s1"])):
            for bit in range(64):
                chosen = np.uint64(0) - (word >> bit & np.uint64(1))
                first ^= matrix[64 * half + bit]["s0"] & chosen
                second ^= matrix[64 * half + bit]["s1"] & chosen
        targets[index]["s0"], targets[index]["s1"] = first, second


def init_xoroshiro128p_states(states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    """Seed an array of states. The matrix of 2**k jumps doubles the states that are ready, all at once."""
    if subsequence_start < 0:
        raise ValueError(f"`subsequence_start` cannot be negative: {subsequence_start}")
    if not len(states):
        return
    states[:1] = np.array([(_seeded(seed),) * 2], xoroshiro128p_dtype)
    matrix, ready = to_device(_jump_matrix(), stream), 1
    while ready < len(states) or ready <= subsequence_start:
        done = states[: min(ready, len(states))]
        if subsequence_start & ready:
            _multiply.forall(len(done), stream=stream)(matrix, done, done)
        _multiply.forall(len(later := states[ready : 2 * ready]), stream=stream)(matrix, done, later)
        matrix, root, ready = device_array(_BITS, xoroshiro128p_dtype, stream=stream), matrix, 2 * ready
        _multiply.forall(_BITS, stream=stream)(root, root, matrix)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> DeviceNDArray:
    """`n` states on the device, of which the first is `subsequence_start` jumps from the seed's."""
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states
