"""The `ndrange` command."""

from __future__ import annotations

import typer

from ndrange.cli.compile import compile_file
from ndrange.cli.conformance import run_conformance
from ndrange.cli.devices import list_devices
from ndrange.cli.run import run_script

app = typer.Typer(
    help="Write a GPU-style kernel once; run it fast on the CPU or a GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("devices")(list_devices)
app.command("compile")(compile_file)
app.command("run")(run_script)
app.command("conformance")(run_conformance)


def main() -> None:
    app(prog_name="ndrange")
