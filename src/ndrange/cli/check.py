"""`ndrange check`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ndrange.cli.failures import reported
from ndrange.cli.run import Words, program_arguments, run_program, run_script


def check(
    context: typer.Context,
    words: Words,
    device: Annotated[str | None, typer.Option(help="The program's device, or the script's default one.")] = None,
    sanitize: Annotated[str, typer.Option(help="`all`, or some of address, memory and race, with commas.")] = "all",
    json: Annotated[Path | None, typer.Option(help="Write the findings here, as a JSON list.")] = None,
    suppressions: Annotated[Path | None, typer.Option(help="A file of `KIND:PATTERN` lines.")] = None,
) -> None:
    """Run a program or a script under the sanitizers. The exit status is 66 on findings, else its own."""
    from ndrange.runtime.layers import read_sanitizers
    from ndrange.sanitize import report

    with reported():
        if not read_sanitizers(sanitize):
            raise ValueError("`--sanitize` names no sanitizer")
        os.environ["NDRANGE_SANITIZE"] = sanitize
        if suppressions is not None:
            os.environ["NDRANGE_SUPPRESSIONS"] = os.path.abspath(suppressions)
        report.read_suppressions()
        report.collectors.append(collector := report.Collector(os.path.abspath(json) if json else None))
    if words[0].endswith(".py"):
        status = _run_script(Path(words[0]), [*words[1:], *program_arguments(context)], device)
        sys.exit(report.FINDINGS_STATUS if collector.conclude() else status)
    from ndrange.compat.programs.process import leave

    status, _ = run_program(words, program_arguments(context), device, sanitize)
    leave(report.FINDINGS_STATUS if collector.conclude() else status)


def _run_script(script: Path, arguments: list[str], device: str | None) -> int | str | None:
    """Its exit status, once the work that it did not wait for has ended too."""
    from ndrange.runtime.channel import flush_all

    try:
        run_script(script, arguments, device)
    except SystemExit as end:
        return end.code
    finally:
        flush_all()
    return None
