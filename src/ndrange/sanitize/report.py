"""Findings as text, as JSON and as an exception; and the suppressions that hide some."""

from __future__ import annotations

import dataclasses
import fnmatch
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ndrange.errors import SanitizerError, quote_source
from ndrange.sanitize.findings import KINDS, Finding, Mention, counted

FINDINGS_STATUS = 66
_BOLD, _RED, _CYAN = "1", "1;31", "1;36"


class Tally:
    """One finding for each kind and source line, in order of appearance."""

    def __init__(self) -> None:
        self._findings: dict[object, Finding] = {}

    def __len__(self) -> int:
        return len(self._findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(list(self._findings.values()))

    def add(self, finding: Finding) -> bool:
        """Return whether it is the first of its kind and line."""
        key = finding.kind, finding.locations[0][:2] if finding.locations else finding.message
        if (known := self._findings.setdefault(key, finding)) is not finding:
            known.count += finding.count
        return known is finding

    def take(self) -> list[Finding]:
        findings, self._findings = list(self._findings.values()), {}
        return findings


class Collector:
    """Prints each finding when it first appears, and keeps a JSON file current, since the program may yet crash."""

    def __init__(self, json_path: str | None) -> None:
        self._json_path, self._tally = json_path, Tally()
        self._colour = bool(os.environ.get("FORCE_COLOR") or sys.stderr.isatty()) and not os.environ.get("NO_COLOR")
        self._save()

    def add(self, finding: Finding) -> None:
        if self._tally.add(dataclasses.replace(finding)):
            sys.stdout.flush()
            print(render(finding, self._colour), end="\n\n", file=sys.stderr, flush=True)
            self._save()

    def conclude(self) -> bool:
        """Print the summary, and return whether there were findings."""
        self._save()
        sys.stdout.flush()
        for finding in self._tally:
            place = "".join(f" at {at.file}:{at.line}" for at in finding.locations[:1])
            print(f"{finding.kind}{place}, {counted(finding.count, 'time')}", file=sys.stderr)
        print(f"ndrange check: {counted(len(self._tally), 'finding')}", file=sys.stderr, flush=True)
        return bool(self._tally)

    def _save(self) -> None:
        if self._json_path:
            with open(self._json_path, "w") as file:
                json.dump(list(map(as_json, self._tally)), file, indent=2)


# While there is one, as under `ndrange check`, it gets all findings, and only those that end a launch are raised.
collectors: list[Collector] = []


def render(finding: Finding, colour: bool = False) -> str:
    def styled(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if colour else text

    def remark(mention: Mention, label: str, style: str, text: str) -> str:
        place = f"{mention.file}:{mention.line}" + (f":{mention.column}" if mention.column else "")
        return f"{styled(f'{place}:', _BOLD)} {styled(f'{label}:', style)} {text}{quote_source(*mention[:4])}"

    notes = list(finding.locations)
    if notes and not notes[0].role:
        lines = [remark(notes.pop(0), finding.kind, _RED, finding.message)]
    else:
        lines = [f"{styled(f'{finding.kind}:', _RED)} {finding.message}"]
    circumstances = [f"in kernel `{finding.kernel}`"] if finding.kernel else []
    if finding.work_item is not None:
        circumstances.append(f"work-item {finding.work_item}, group {finding.group}")
    if finding.count > 1:
        circumstances.append(f"the first of {finding.count:,} times")
    if circumstances:
        lines.append(", ".join(circumstances))
    return "\n".join([*lines, *(remark(note, "note", _CYAN, note.role) for note in notes)])


def as_json(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {"locations": [mention._asdict() for mention in finding.locations]}


def as_error(findings: Sequence[Finding]) -> SanitizerError:
    first = findings[0]
    file, line = first.locations[0][:2] if first.locations else (None, None)
    error = SanitizerError("\n\n".join(map(render, findings)), file, line, first.work_item)
    error.findings = list(findings)
    return error


class Suppression(NamedTuple):
    kind: str
    pattern: str

    def hides(self, finding: Finding) -> bool:
        names = [finding.kernel or ""]
        for mention in finding.locations:
            for file in (mention.file, os.path.basename(mention.file)):
                names += [file, f"{file}:{mention.line}"]
        matches = any(name == self.pattern or fnmatch.fnmatchcase(name, self.pattern) for name in names)
        return matches and self.kind in ("*", finding.kind)


def parse_suppressions(lines: Iterable[str], file: str) -> list[Suppression]:
    """Each line is `KIND:PATTERN`, a comment or empty."""
    suppressions = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        kind, _, pattern = (part.strip() for part in line.partition(":"))
        if kind not in ("*", *KINDS) or not pattern:
            kinds = ", ".join(KINDS)
            raise ValueError(f"{file}:{number}: expected `KIND:PATTERN`, not `{line}`; KIND is * or one of {kinds}")
        suppressions.append(Suppression(kind, pattern))
    return suppressions


def read_suppressions() -> list[Suppression]:
    """Those in the file that `NDRANGE_SUPPRESSIONS` names."""
    if not (path := os.environ.get("NDRANGE_SUPPRESSIONS")):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return parse_suppressions(file, path)
