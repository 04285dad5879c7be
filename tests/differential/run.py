"""Compares generated kernels with the interpreter, at length. Even seeds are OpenCL C, and odd ones Python.

    python tests/differential/run.py --seeds 0:2000 --jobs 4 --log runs.jsonl
    python tests/differential/run.py --seeds 0:2000 --on cuda,cuda+coarse --on opencl:pocl,cpu+sanitizers,
    python tests/differential/run.py --shrink 1234 --on cpu+avx2
    python tests/differential/run.py --total runs.jsonl

A program runs in one configuration of each `--on`, taken in turn by its seed; an empty name is none. `compare.py`
lists the configurations. The exit status is 1 if a program failed.
"""

import argparse
import collections
import contextlib
import json
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from differential.compare import generate
from differential.shrink import shrink
from differential.worker import INTERPRETER, Worker

ON_THE_CPU = "cpu,cpu+avx2,cpu+general,cpu+warm,cpu+sse4,cpu+sanitizers,cpu+warm"


def configurations_for(program, seed, rotations):
    chosen = [names[seed // 2 % len(names)] for names in (rotation.split(",") for rotation in rotations)]
    return ["python"] * (program.language == "python") + [name for name in chosen if name]


def run_seeds(options, log):
    seeds = iter(range(*map(int, options.seeds.split(":"))))
    deadline, lock, records = time.monotonic() + options.seconds, threading.Lock(), []

    def work(_):
        with contextlib.closing(Worker(options.patience)) as worker:
            while time.monotonic() < deadline and (seed := next(seeds, None)) is not None:
                program = generate(seed)
                for outcome in worker.run(program, configurations_for(program, seed, options.on)):
                    record = {"seed": seed, "language": program.language, **outcome._asdict()}
                    with lock:
                        records.append(record)
                        print(json.dumps(record), file=log, flush=True)

    with ThreadPoolExecutor(options.jobs) as threads:
        list(threads.map(work, range(options.jobs)))
    return records


def summarize(records):
    groups = collections.defaultdict(list)
    for record in records:
        groups[record["language"], record["configuration"]].append(record)
    print(f"{'language':10}{'configuration':30}{'runs':>8}{'faulting':>10}{'failed':>8}{'seconds':>9}")
    for (language, configuration), runs in sorted(groups.items()):
        faults, failures = (sum(bool(run[key]) for run in runs) for key in ("faults", "failure"))
        seconds = sum(run["seconds"] for run in runs)
        print(f"{language:10}{configuration:30}{len(runs):8}{faults:10}{failures:8}{seconds:9.0f}")
    failed = [record for record in records if record["failure"]]
    for record in failed:
        print(f"seed {record['seed']} on {record['configuration']}: {record['failure'].splitlines()[0]}")
    print(f"{sum(record['configuration'] == INTERPRETER for record in records)} programs, {len(failed)} failed")
    return bool(failed)


def shrink_seed(options):
    program = generate(options.shrink)
    configurations = configurations_for(program, options.shrink, options.on)
    with contextlib.closing(Worker(options.patience)) as worker:

        def failure(trial):
            last = worker.run(trial, configurations)[-1]
            return last.configuration, *last.failure.splitlines()[:1]

        if len(first := failure(program)) == 1:
            print("it passes")
            return False
        program = shrink(program, lambda trial: failure(trial) == first)
        facts = {name: value for name, value in vars(program).items() if name != "source"}
        print(program.source, facts, f"on {first[0]}:", worker.run(program, configurations)[-1].failure, sep="\n")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--seeds", metavar="START:END")
    task.add_argument("--shrink", metavar="SEED", type=int, help="print a short program that fails as this one does")
    task.add_argument("--total", metavar="LOG", nargs="+", type=Path, help="sum up earlier runs")
    parser.add_argument("--on", action="append", metavar="NAME,...", help=f"by default {ON_THE_CPU}")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no program after so long")
    parser.add_argument("--patience", type=float, default=120, help="the seconds after which a run counts as a hang")
    parser.add_argument("--log", default=os.devnull, help="gains a line of JSON for each run")
    options = parser.parse_args()
    options.on = options.on or [ON_THE_CPU]
    if options.total:
        return summarize([json.loads(line) for path in options.total for line in path.read_text().splitlines()])
    with tempfile.TemporaryDirectory(prefix="ndrange-differential-") as folder, open(options.log, "a") as log:
        os.environ.update(NDRANGE_VERIFY="1", NDRANGE_CACHE_DIR=folder, POCL_KERNEL_CACHE="0", CUDA_CACHE_DISABLE="1")
        return summarize(run_seeds(options, log)) if options.seeds else shrink_seed(options)


if __name__ == "__main__":
    sys.exit(main())
