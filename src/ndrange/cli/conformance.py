"""`ndrange conformance`."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Annotated

import typer

from ndrange.cli.failures import reported


def run_conformance(
    device: Annotated[
        list[str] | None, typer.Option(help="A device to check; may be repeated. By default all.")
    ] = None,
    match: Annotated[str, typer.Option(help="Run only the checks whose name or feature has this text.")] = "",
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the matrix as a Markdown table.")] = False,
    timeout: Annotated[float, typer.Option(min=0.001, help="The seconds after which a check counts as hung.")] = 120,
) -> None:
    """Check devices against the documented behaviour, and print which features each has."""
    from ndrange.conformance import matrix
    from ndrange.conformance.harness import Check, Result, all_checks
    from ndrange.conformance.runner import run_checks
    from ndrange.runtime.device import devices, find_device

    with reported():
        chosen = {find_device(name): name for name in device} if device else {each: each.name for each in devices()}
        checks = [check for check in all_checks() if match in check.name or match in check.feature]
        if not (chosen and checks):
            raise ValueError(f"no check matches {match!r}" if chosen else "no device is selected")
    results: dict[str, list[tuple[Check, Result]]] = {name: [] for name in chosen.values()}
    for each, name in chosen.items():
        for check, result in run_checks(checks, each, timeout):
            results[name].append((check, result))
            if result.detail:
                print(f"{each}: {check.name}: {result.outcome}\n{result.detail}\n", file=sys.stderr)
        counts = Counter(result.outcome for _, result in results[name])
        print(f"{each}: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}", file=sys.stderr)
    print((matrix.as_markdown if markdown else matrix.as_text)(matrix.rows(results)))
    if any(result.outcome == "failed" for judged in results.values() for _, result in judged):
        raise typer.Exit(1)
