"""Source as people save it, and names as they choose them, in each language and through each door."""

import io
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from spirv import assembler

import ndrange as nd
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import parse_target

NAME = os.fsdecode(b"a b\xc3\xa9\"'$,#%s caf\xe9")
OPTIONS = ["-I", NAME, '-DTEXT="é, */ \\"%"']
BODY = """{ /* <Latin-1> */
    ü[0] = SEVEN; printf("%s <Latin-1> %c%c\\n", TEXT, 0xc3, 0xa9);
    ü[1] = größe[ü[1]];
}
"""
KERNELS = {
    "cl": f'#include "seven.h"\nconstant int größe[2] = {{1, 2}};\nkernel void é(global int *ü) {BODY}',
    "cu": f'#include "seven.h"\n__constant__ int größe[2] = {{1, 2}};\n__global__ void é(int *ü) {BODY}',
}
KERNELS["hip"] = "#include <hip/hip_runtime.h>\n" + KERNELS["cu"]
MAIN = """int main(int count, char **) {
    int *x; cudaMallocManaged(&x, 8); x[1] = count; é<< <1, 1>> >(x); cudaDeviceSynchronize(); cudaFree(x);
}"""


def saved(text):
    return b"\xef\xbb\xbf" + text.encode().replace(b"<Latin-1>", b"caf\xe9").replace(b"\n", b"\r\n")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / NAME / NAME).mkdir(parents=True)
    monkeypatch.chdir(folder := tmp_path / NAME)
    (folder / NAME / "seven.h").write_bytes(saved("#pragma once\n// <Latin-1>\n#define SEVEN \\\n 7\n"))
    return folder


@pytest.mark.parametrize(("suffix", "language"), [("cl", "opencl"), ("cu", "cuda"), ("hip", "hip")])
def test_programs(queue, folder, monkeypatch, suffix, language):
    (path := folder / f"{NAME}.{suffix}").write_bytes(content := saved(KERNELS[suffix]))
    options, text = shlex.join(OPTIONS), content.decode(errors="surrogateescape")
    programs = [nd.Program.from_file(path, options=options), nd.Program.from_source(text, language, options=options)]
    for program in [*programs, nd.Program.from_binary(programs[0].binary())]:
        monkeypatch.setattr(sys, "stdout", output := io.StringIO())
        program.kernel("é")(ü=(x := np.ones(2, np.int32)), global_size=1, queue=queue)
        queue.wait()
        assert (x.tolist(), output.getvalue()) == ([7, 2], 'é, */ "% caf\ufffd é\n')


def test_no_name_reaches_generated_code(folder):
    name = "a b\\'é%}*/\t"
    declarations = (
        f'Name %v "{name}"; Name %out "{name}"; %v = Variable %ints CrossWorkgroup %3; EntryPoint 6 %k "{name}"'
    )
    (path := folder / f"{NAME}.spv").write_bytes(assembler.kernel("%y = Load %int %v", declarations))
    unit = nd.Program.from_file(path).unit
    for target in ("cpu", "cuda:sm_90", "hip:gfx942", "opencl-c", "spirv"):
        code = unit.compile(name, parse_target(target), Facts()).code
        assert b"%}*/" not in code
    assert nd.Program.from_il(code).kernel_names


def ndrange(*words, **environment):
    return subprocess.run([sys.executable, "-m", "ndrange", *words], env=os.environ | environment, capture_output=True)


def test_whole_programs_and_their_reports(folder):
    (folder / f"{NAME}.cu").write_bytes(saved(KERNELS["cu"] + MAIN))
    (folder / "first.h").write_bytes(saved("#include <stdio.h>\n"))
    words = ["--device", "cpu", "-w", "-Xcompiler", "-U X", "-include", "first.h", *OPTIONS, f"{NAME}.cu"]
    result = ndrange("run", *words, NDRANGE_TRACE="trace.json", NDRANGE_LEAKS="1")
    assert result.stdout == 'é, */ "% caf\udce9 é\n'.encode(errors="surrogateescape"), result.stderr
    assert b"still in use" not in result.stderr
    assert "é" in [event["name"] for event in json.loads((folder / "trace.json").read_bytes())]
    ndrange("check", "--sanitize", "address", "--json", "found.json", *words, "--", "more")
    (finding,) = json.loads((folder / "found.json").read_bytes())
    assert "`größe`" in finding["message"]
    assert (finding["locations"][0]["file"], finding["locations"][0]["line"]) == (f"{NAME}.cu", 5)


def test_notes_on_a_terminal_that_cannot_show_them(folder):
    (folder / f"{NAME}.cl").write_bytes(saved(KERNELS["cl"]))
    result = ndrange("compile", f"{NAME}.cl", "--explain", "--options", shlex.join(OPTIONS), PYTHONIOENCODING="ascii")
    assert b"caf\\udce9.cl:3: note: " in result.stdout, result.stderr
