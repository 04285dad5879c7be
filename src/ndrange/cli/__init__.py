"""The `ndrange` command."""

from __future__ import annotations

import typer

from ndrange.cli.check import check
from ndrange.cli.compile import compile_file
from ndrange.cli.conformance import run_conformance
from ndrange.cli.devices import list_devices
from ndrange.cli.run import Passthrough, run

app = typer.Typer(
    help="Write a GPU-style kernel once; run it fast on the CPU or a GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("devices")(list_devices)
app.command("compile")(compile_file)
app.command("run", cls=Passthrough)(run)
app.command("check", cls=Passthrough)(check)
app.command("conformance")(run_conformance)


def main() -> None:
    app(prog_name="ndrange")
