"""`ndrange compile`."""

from __future__ import annotations

import contextlib
import io
import math
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ndrange.cli.failures import reported
from ndrange.cli.run import execute

if TYPE_CHECKING:
    from ndrange.compiler.artifacts import Compiled, Facts, Target
    from ndrange.runtime.code import Code

    Job = tuple[Code, Facts]

DEFAULT_LOCAL_SIZES = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}


def compile_file(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Source, SPIR-V, or a Python script.")],
    target: Annotated[str, typer.Option(help="cpu, cpu:avx2, cuda:sm_90, hip:gfx942, spirv, opencl-c or ir.")] = "cpu",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to write the code.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say what is slow, and at which line.")] = False,
    optimized_ir: Annotated[bool, typer.Option("--optimized-ir", help="Write the target's IR, not its code.")] = False,
    kernel: Annotated[list[str] | None, typer.Option(help="Compile only this kernel.")] = None,
    local_size: Annotated[str | None, typer.Option(help="The group to compile for, such as 16,16.")] = None,
    define: Annotated[list[str] | None, typer.Option("-D", help="Define a macro.")] = None,
    include: Annotated[list[str] | None, typer.Option("-I", help="Search a folder for headers.")] = None,
    options: Annotated[str, typer.Option(help="Further build options.")] = "",
) -> None:
    """Compile ahead of time; the target's device is not needed. A script is run on the CPU, to learn its types."""
    from ndrange.compiler.bundle import bundle
    from ndrange.compiler.targets import parse_target

    with reported():
        machine = None if target == "ir" else parse_target(target)
        flags = [f"-D{macro}" for macro in define or ()] + [f"-I{folder}" for folder in include or ()]
        if file.suffix == ".py":
            jobs = _select(_script_jobs(file), kernel or [], file)
        else:
            jobs = _source_jobs(file, f"{shlex.join(flags)} {options}", _read_local_size(local_size), kernel or [])
            jobs = _select(jobs, [], file)
        if machine is None:
            _write("\n".join(dict.fromkeys(code.unit.text for code, _ in jobs)).encode(), output)
            return
        results = [code.unit.compile(code.name, machine, facts) for code, facts in jobs]
        if optimized_ir:
            from ndrange.compiler.build import optimized_text

            texts = [optimized_text(code.unit.module, code.name, machine, facts) for code, facts in jobs]
            _write("\n".join(texts).encode(), output)
        elif output or (machine.kind != "cpu" and not explain):
            _write(bundle(results, machine) if machine.kind in ("cpu", "cuda") else _together(jobs, machine), output)
        if explain or (machine.kind == "cpu" and not output and not optimized_ir):
            for job, compiled in zip(jobs, results, strict=True):
                _describe(job, compiled, explain)


def _read_local_size(text: str | None) -> tuple[int, ...]:
    numbers = text.split(",") if text else []
    if len(numbers) > 3 or not all(number.strip().isdecimal() and int(number) for number in numbers):
        raise ValueError(f"--local-size takes one to three positive numbers, such as 16,16, not {text!r}")
    return tuple(map(int, numbers))


def _source_jobs(file: Path, options: str, local_size: tuple[int, ...], names: list[str]) -> list[Job]:
    """Nothing is known of the launches, so the code assumes nothing of the arguments."""
    from ndrange.compiler.artifacts import Facts
    from ndrange.compiler.linker import require_resolved
    from ndrange.runtime.geometry import pad
    from ndrange.runtime.program import Program

    program = Program.from_file(file, options=options)
    if program.log:
        print(program.log, file=sys.stderr)
    jobs = []
    require_resolved(program.unit.module)
    for code in dict.fromkeys(map(program.code, names or program.kernel_names)):
        rank = max(len(local_size), code.traits.rank)
        size = code.signature.required_local_size or pad(_group_for(code, rank, local_size))
        rank = max([rank, *(axis + 1 for axis in range(3) if size[axis] > 1)])
        facts = Facts(rank, size if code.traits.observes_groups else None, code.sub_group_size)
        jobs.append((code, facts))
    return jobs


def _group_for(code: Code, rank: int, given: tuple[int, ...]) -> tuple[int, ...]:
    """A kernel that bounds its groups is most likely launched with the largest."""
    from ndrange.runtime.geometry import pad, pick_local_size

    bound = code.signature.max_local_size
    if bound and math.prod(given) > bound:
        raise ValueError(f"--local-size is too large: the groups of `{code.name}` hold {bound}")
    if given or not bound:
        return given or DEFAULT_LOCAL_SIZES[rank]
    return pick_local_size(pad((bound,) * rank), bound, (bound, bound, bound))


def _script_jobs(file: Path) -> list[Job]:
    from ndrange.runtime.code import variant_listeners

    jobs: list[Job] = []
    variant_listeners.append(lambda code, facts: jobs.append((code, facts)))
    os.environ["NDRANGE_DEVICE"] = "cpu"
    try:
        with contextlib.redirect_stdout(sys.stderr):
            execute(file, ())
    except SystemExit as end:
        if end.code:
            raise
    return list(dict.fromkeys(jobs))


def _select(jobs: list[Job], names: list[str], file: Path) -> list[Job]:
    known = dict.fromkeys(code.name for code, _ in jobs)
    if not known:
        raise ValueError(f"{file} {'launched' if file.suffix == '.py' else 'has'} no kernel")
    for name in names:
        if name not in known:
            raise ValueError(f"no kernel {name!r} in {file}; it has {', '.join(known)}")
    return [(code, facts) for code, facts in jobs if not names or code.name in names]


def _together(jobs: list[Job], target: Target) -> bytes:
    from ndrange.compiler.build import compile_together

    return compile_together([(code.unit.module, code.name, facts) for code, facts in jobs], target)[0]


def _write(content: bytes, output: Path | None) -> None:
    if output:
        output.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)


def _describe(job: Job, compiled: Compiled, explain: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on standard error, since a path may be in any encoding
    code, facts = job
    groups = f"groups of {' x '.join(map(str, facts.local_size))}" if facts.local_size else "any groups"
    print(
        f"{code.name}: {groups}, {compiled.local_bytes} bytes of local and {compiled.private_bytes} of private memory"
    )
    for note in compiled.notes if explain else ():
        print(note.location.describe("note", note.message) if note.location else f"note: {note.message}")
