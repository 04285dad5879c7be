"""A quick slice of what `run.py` does at length. NDRANGE_TEST_SEEDS=START:END runs other programs on each device."""

import contextlib
import dataclasses
import functools
import os

import pytest
from differential.compare import compare, expected_results, generate
from differential.shrink import shrink
from differential.worker import INTERPRETER, Worker

from ndrange.compiler.targets import host_target

SEEDS = range(*map(int, os.environ.get("NDRANGE_TEST_SEEDS", "0:50").split(":")))
FEATURES = {"avx2": "+avx2", "sse4": "+f16c"}


@functools.lru_cache(maxsize=128)
def reference(seed):
    program = generate(seed)
    return program, expected_results(program)


def check(seed, configuration):
    program, expected = reference(seed)
    print(program.source)
    compare(program, configuration, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_device_agrees_with_the_interpreter(device, seed):
    check(seed, str(device))


@pytest.mark.parametrize("seed", range(1, 80, 2))
def test_python_agrees_with_the_interpreter(seed):
    check(seed, "python")


@pytest.mark.parametrize(
    ("choice", "seed"),
    [(choice, seed) for choice in ("avx2", "sse4", "general", "warm") for seed in range(10)]
    + [("sanitizers", seed) for seed in range(10, 16)],
)
def test_the_cpu_agrees_in_other_ways(choice, seed):
    if choice in FEATURES and FEATURES[choice] not in host_target().features.split(","):
        pytest.skip(f"this processor lacks {choice}")
    check(seed, f"cpu+{choice}")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_wrong_result_is_noticed(seed):
    program, expected = reference(seed)
    source = program.source.replace("out[me] = a", "out[me] = ~a").replace("w % 100", "w % 100 + 1")
    with pytest.raises(AssertionError, match="Mismatched elements"):
        compare(dataclasses.replace(program, source=source), "cpu", expected)


@pytest.mark.parametrize("seed", range(6))
def test_shrinking_leaves_a_valid_program_with_what_matters(seed):
    program = generate(seed)
    short = shrink(program, lambda trial: "w % 100" in trial.source or trial.language == "c")
    assert sum(not line.endswith("keep") for line in short.source.splitlines()) < 12
    assert short.source != program.source
    assert expected_results(short).keys() == program.results(program.arguments()).keys()


def test_a_worker_outlives_a_crash_and_a_hang():
    program = generate(0)
    with contextlib.closing(Worker(patience=60)) as worker:
        assert [outcome.failure for outcome in worker.run(program, [])] == [""]
        worker.process.terminate()
        assert worker.run(program, ["cpu"]) == [(INTERPRETER, "crash\nexit status -15", 0, False)]
        worker.patience = 0
        assert worker.run(program, ["cpu"])[-1].failure.startswith("hang")
