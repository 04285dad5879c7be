"""A process that compares programs, and is replaced when it crashes, hangs or finds a failure."""

import contextlib
import faulthandler
import multiprocessing
import os
import traceback
from typing import NamedTuple

from differential.compare import FAULT, compare, expected_results

from ndrange.runtime.launcher.prebuild import prebuild

INTERPRETER = "interpreter"


class Outcome(NamedTuple):
    configuration: str
    failure: str = ""  # its first line is the kind
    seconds: float = 0  # of processor time
    faults: bool = False


class Worker:
    def __init__(self, patience):
        self.patience, self.process = patience, None

    def run(self, program, configurations):
        """The outcome in the interpreter and then in each configuration, up to the first failure."""
        if not self.process:
            self._start()
        with contextlib.suppress(ConnectionError):  # Its end shows in the answer.
            self.pipe.send((program, configurations))
        outcomes = []
        for configuration in (INTERPRETER, *configurations):
            outcomes.append(self._receive(configuration))
            if outcomes[-1].failure:
                self.close()  # A device may not have survived it.
                break
        return outcomes

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def _receive(self, configuration):
        if not self.pipe.poll(self.patience):
            return Outcome(configuration, f"hang\nno answer in {self.patience} s")
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Outcome(configuration, f"crash\nexit status {self.process.exitcode}")


def _serve(pipe):
    faulthandler.enable()
    prebuild.give_up()  # so that a warm launch is a native one
    while True:
        program, configurations = pipe.recv()
        for configuration in (INTERPRETER, *configurations):
            start = sum(os.times()[:4])
            try:
                if configuration == INTERPRETER:
                    expected = expected_results(program)
                else:
                    compare(program, configuration, expected)
            except Exception as error:
                pipe.send(Outcome(configuration, f"{type(error).__name__}\n{traceback.format_exc(-6)}"))
                return
            pipe.send(Outcome(configuration, "", sum(os.times()[:4]) - start, expected is FAULT))
