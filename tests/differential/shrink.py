"""Makes a failing program short, by dropping statements for as long as it fails in the same way."""

import dataclasses


def shrink(program, fails):
    lines, is_shorter = program.source.splitlines(), True
    statement_end = _python_statement_end if program.language == "python" else _c_statement_end
    while is_shorter:
        is_shorter, start = False, next(number for number, line in enumerate(lines) if line.endswith("keep"))
        while start < len(lines):
            end = statement_end(lines, start)
            rest = lines[:start] + lines[end:]
            if end > start and fails(trial := dataclasses.replace(program, source="\n".join([*rest, ""]))):
                program, lines, is_shorter = trial, rest, True
            else:
                start += 1
    return program


def _python_statement_end(lines, start):
    def indent(line):
        return len(line) - len(line.lstrip())

    if lines[start].endswith("keep"):
        return start
    return next((end for end in range(start + 1, len(lines)) if indent(lines[end]) <= indent(lines[start])), len(lines))


def _c_statement_end(lines, start):
    if lines[start].endswith("keep") or lines[start].startswith("}"):
        return start
    depth = 0
    for end, line in enumerate(lines[start:], start + 1):
        depth += line.count("{") - line.count("}")
        if depth == 0:
            return end
    return start
