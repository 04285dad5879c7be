"""The functions of work-groups and sub-groups. A group of 40 has a full sub-group and a partial one."""

import numpy as np
import pytest

GROUP, LANES = 40, 32


def per_part(values, function, size=LANES):
    """Apply `function` to each run of `size` items of each group."""
    parts = [group[start : start + size] for group in values.reshape(-1, GROUP) for start in range(0, GROUP, size)]
    return np.concatenate([np.broadcast_to(function(part), part.shape) for part in parts])


def check(evaluate, cases, dtype, where=..., **inputs):
    got = evaluate(dict.fromkeys(cases, dtype), local_size=GROUP, **inputs)
    for case, wanted in cases.items():
        np.testing.assert_array_equal(got[case][where], np.broadcast_to(wanted, 2 * GROUP)[where], case)


@pytest.fixture
def x():
    return np.random.default_rng(3).integers(1, 100, 2 * GROUP).astype("i4")


@pytest.mark.parametrize(("prefix", "size"), [("work_group", GROUP), ("sub_group", LANES)])
@pytest.mark.parametrize("code", ["u4", "f4"])
def test_reductions_and_scans(evaluate, x, prefix, size, code):
    greatest = np.inf if code == "f4" else 2**32 - 1
    references = {
        "reduce_add(x)": np.sum,
        "scan_inclusive_max(x)": np.maximum.accumulate,
        "scan_exclusive_min(x)": lambda part: [greatest, *np.minimum.accumulate(part)[:-1]],
        "broadcast(x, 5)": lambda part: part[5],
        "any(x > 97)": lambda part: (part > 97).any(),
        "all(x > 3)": lambda part: (part > 3).all(),
    }
    cases = {f"{prefix}_{name}": per_part(x, function, size) for name, function in references.items()}
    check(evaluate, cases, code, x=x.astype(code))


def test_positions_and_shuffles(evaluate, x):
    references = {
        "get_sub_group_size()": len,
        "get_sub_group_local_id()": lambda part: np.arange(len(part)),
        "get_sub_group_id()": lambda part: len(part) < LANES,
        "get_num_sub_groups() * get_max_sub_group_size()": lambda part: 2 * LANES,
        "(sub_group_barrier(CLK_LOCAL_MEM_FENCE), sub_group_shuffle(x, x & 7))": lambda part: part[part & 7],
        "sub_group_shuffle_xor(x, 3)": lambda part: part[np.arange(len(part)) ^ 3],
        "sub_group_clustered_rotate(x, 1, 4)": lambda part: np.roll(part.reshape(-1, 4), -1, 1).ravel(),
        "sub_group_clustered_reduce_add(x, 4)": lambda part: part.reshape(-1, 4).sum(1).repeat(4),
        "popcount(get_sub_group_gt_mask().x)": lambda part: np.arange(len(part))[::-1],
    }
    check(evaluate, {case: per_part(x, function) for case, function in references.items()}, "i4", x=x)


def test_only_the_items_that_call_take_part_in_non_uniform_functions(evaluate, x):
    references = {
        "sub_group_elect()": lambda part: np.cumsum(part & 1) == 1,
        "sub_group_broadcast_first(x)": lambda part: part[part & 1 == 1][0],
        "sub_group_non_uniform_all_equal(x & 1) + sub_group_non_uniform_any(~x & 1)": lambda part: 1,
        "sub_group_non_uniform_scan_exclusive_add(x)": lambda part: np.cumsum(part * (part & 1)) - part,
        "sub_group_non_uniform_reduce_logical_xor(x)": lambda part: np.sum(part & 1) & 1,
        "sub_group_ballot_inclusive_scan(sub_group_ballot(x > 50))": lambda part: np.cumsum(part & (part > 50)),
        "sub_group_ballot_find_msb(sub_group_ballot(1))": lambda part: np.flatnonzero(part & 1)[-1],
        "sub_group_inverse_ballot(sub_group_ballot(x > 50))": lambda part: part > 50,
    }
    cases = {f"x & 1 ? {case} : 0": per_part(x, function) for case, function in references.items()}
    check(evaluate, cases, "i4", where=x & 1 == 1, x=x)
