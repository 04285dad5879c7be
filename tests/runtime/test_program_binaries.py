import hashlib
import struct
from pathlib import Path

import numpy as np
import pytest

import ndrange as nd
from ndrange.ir import ops

FOLDER = Path(__file__).parent / "binaries"
SAVED = (FOLDER / "version1.bin").read_bytes()
HEADER_BYTES = 52


def resealed(old, new):
    body = SAVED[HEADER_BYTES:].replace(old, new)
    assert body != SAVED[HEADER_BYTES:]
    return SAVED[:12] + struct.pack("<Q", len(body)) + hashlib.sha256(body).digest() + body


@pytest.mark.parametrize("fresh", [False, True], ids=["version 1", "fresh"])
def test_a_binary_opens_whole(queue, capfd, fresh):
    options = "-cl-std=CL2.0 -DSTEP=2"
    binary = nd.Program.from_file(FOLDER / "version1.cl", options=options).binary("cpu") if fresh else SAVED
    program = nd.Program.from_binary(nd.Program.from_binary(binary).binary())
    assert (program.language, program.options, program.kernel_names) == ("opencl", options, ("mix_all",))
    assert [each.type_name for each in program.signatures["mix_all"].arguments] == ["float*", "Recipe", "int*"]
    x = np.arange(8, dtype=np.float32)
    program.kernel("mix_all")(x, (0.5, (0, 100)), nd.Local(16), global_size=8, queue=queue)
    np.testing.assert_allclose(x, np.exp(np.arange(8)) / 2 + np.repeat([6, 22], 4) + 102, rtol=1e-6)
    assert capfd.readouterr().out == "launch 10\n"


REFUSED = {
    "is empty": b"",
    "was not made by `Program.binary`": b"\1\2\3\4\5",
    "truncated: it has 20 bytes": SAVED[:20],
    "truncated: it has .* and should have": SAVED[:-1],
    "bytes after its end": SAVED + b"\0",
    "checksum does not match": SAVED[:-1] + b"?",
    "version 2 of the format": SAVED[:8] + b"\2" + SAVED[9:],
    "does not say where it came from": resealed(b'"language"', b'"tongue"'),
    "invalid IR at line": resealed(b"fmul", b"fnord"),
    "should be int": resealed(b"= flt ", b"= slt "),
    "lacks the built-in": resealed(b'callee="saved.math.exp"', b'callee="os.system(i8)"'),
    "`spare` of `mix_all` does not match": resealed(b"kind=local", b"kind=pointer"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_binary_is_refused(message):
    with pytest.raises(nd.CompileError, match=message):
        nd.Program.from_binary(REFUSED[message])


def test_text_is_not_a_binary():
    for read in (nd.Program.from_binary, nd.Program.from_il):
        with pytest.raises(TypeError, match="must be bytes, not a `str`"):
            read("kernel void k() {}")


def test_the_ir_keeps_the_operations_of_version_1():
    """Each line is an operation, its operands, its result, and its attributes. Later ones must be optional."""
    for line in (FOLDER / "version1.ops").read_text().splitlines():
        name, operands, result, attributes = (part.split() for part in line.split("|"))
        op = ops.OPS[name[0]]
        assert (list(op.operands), [op.result]) == (operands, result)
        assert set(attributes) <= set(op.attributes)
        assert all(added.endswith("?") for added in set(op.attributes) - set(attributes))
