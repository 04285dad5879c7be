"""The table of features by device."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ndrange.conformance.harness import Check, Result

Results = Mapping[str, Iterable[tuple[Check, Result]]]  # by the device's name


def rows(results: Results) -> list[list[str]]:
    """A heading, then a row for each feature."""
    outcomes: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for device, judged in results.items():
        for check, result in judged:
            outcomes[check.feature][device][result.outcome] += 1
    body = [[feature, *(_cell(counts[device]) for device in results)] for feature, counts in outcomes.items()]
    return [["feature", *results], *body]


def _cell(counts: Counter[str]) -> str:
    if counts["failed"]:
        return f"FAILED {counts['failed']} of {counts.total()}"
    if counts["expected failure"]:
        return f"known faults in {counts['expected failure']} of {counts.total()}"
    return "yes" if not counts["absent"] else "partly" if counts["passed"] else "no"


def as_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def as_markdown(table: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (table[0], ["---"] * len(table[0]), *table[1:]))
