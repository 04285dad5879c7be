"""`ndrange run`."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ndrange.cli.failures import reported
from ndrange.compat import substitute

if TYPE_CHECKING:
    from ndrange.compat.programs.process import Outcome

_ARGUMENTS = "ndrange.arguments"

Words = Annotated[
    list[str],
    typer.Argument(
        metavar="[-D X] [-I DIR] FILE... [-- ARGUMENTS]",
        help="A Python script; or CUDA, HIP, C++ and C sources, with options as for nvcc.",
    ),
]


class Passthrough(TyperCommand):
    """Leaves a compiler's options among the `Words`, and keeps what follows `--` for `program_arguments`."""

    ignore_unknown_options = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_ARGUMENTS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def program_arguments(context: typer.Context) -> list[str]:
    return list(context.meta[_ARGUMENTS])


def run(
    context: typer.Context,
    words: Words,
    device: Annotated[str | None, typer.Option(help="The program's device, or the script's default one.")] = None,
) -> None:
    """Run a whole CUDA or HIP program, or a Python script. The exit status is its own."""
    if words[0].endswith(".py"):
        run_script(Path(words[0]), [*words[1:], *program_arguments(context)], device)
        return
    from ndrange.compat.programs.process import leave
    from ndrange.sanitize.report import FINDINGS_STATUS, as_error

    status, findings = run_program(words, program_arguments(context), device)
    if findings:
        print(as_error(findings), file=sys.stderr)
    leave(FINDINGS_STATUS if findings else status)


def run_program(
    words: Sequence[str], arguments: Sequence[str], device: str | None, sanitize: str | None = None
) -> Outcome:
    """Build and run a whole program. The caller must then end the process with `process.leave`."""
    from ndrange.compat.programs import build, process, recipe
    from ndrange.runtime.context import Context

    with reported():
        wanted, context = recipe.read_recipe(words), Context(device, sanitize=sanitize)
        return process.run(build.build(wanted), context, arguments)


def run_script(script: Path, arguments: Sequence[str], device: str | None) -> None:
    with reported():
        script.open("rb").close()
        if device:
            from ndrange.runtime.device import find_device

            os.environ["NDRANGE_DEVICE"] = find_device(device).name
    execute(script, arguments)


def execute(script: Path, arguments: Sequence[str]) -> None:
    """As `python script` would, and with a traceback that starts in the script."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    path = os.path.abspath(script)
    substitute.install()
    try:
        runpy.run_path(path, run_name="__main__")
    except KeyboardInterrupt:
        from ndrange.runtime.channel import interrupt_all

        interrupt_all()
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
