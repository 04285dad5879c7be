"""`ndrange run`."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ndrange.cli.failures import reported
from ndrange.compat import substitute


def run_script(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Python script.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="For the script, after `--`.")] = None,
    device: Annotated[str | None, typer.Option(help="The script's default device.")] = None,
) -> None:
    """Run a Python script. The exit status is the script's own."""
    with reported():
        if script.suffix != ".py":
            raise ValueError(f"cannot run {script}: this version of ndrange runs Python scripts, which end in .py")
        if device:
            from ndrange.runtime.device import find_device

            os.environ["NDRANGE_DEVICE"] = find_device(device).name
    execute(script, arguments or ())


def execute(script: Path, arguments: Sequence[str]) -> None:
    """As `python script` would, and with a traceback that starts in the script."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    path = os.path.abspath(script)
    substitute.install()
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
