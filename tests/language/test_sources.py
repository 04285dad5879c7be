"""Finding a kernel's source, and noticing when what it captured changes."""

import importlib.util
import subprocess
import sys
import types

import numpy as np
import pytest
from language.harness import define, interpreted, translate

import ndrange as nd
from ndrange.ir.text import print_module


def load(path):
    spec = importlib.util.spec_from_file_location("sample", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def first_result(kernel, *arguments):
    out = np.zeros(1)
    interpreted(kernel, out, *arguments)
    return out[0]


def test_lambdas_on_one_line_are_told_apart():
    def kernel(out, f):
        out[0] = f(5)

    functions = (
        (lambda x: x + 1),
        (lambda x: x + 2),
        (lambda n: lambda x: x * n)(4),
        (lambda x: 9),
        (lambda x: (lambda: x)()),
    )
    assert [first_result(kernel, function) for function in functions] == [6, 7, 20, 9, 5]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfdef kernel(out):\r\n    out[0] = 3\r\n",
        b"# coding: latin-1\n# caf\xe9\nif True:\n\tdef kernel(out):\n\t\t'''a\nb'''\n\t\tout[0] = 3",
        "\f\ndef kernel(résumé):\n    résumé[0] = len('é\u2028é')\n".encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (path := tmp_path / "my kernels é.py").write_bytes(data)
    assert first_result(load(path).kernel) == 3


def test_an_edited_file_is_not_mistaken_for_the_function(tmp_path):
    (path := tmp_path / "edited.py").write_text("def kernel(out):\n    out[0] = 1\n")
    old = load(path).kernel
    path.write_text("def kernel(out):\n    out[0] = 22\n")
    with pytest.raises(nd.CompileError, match="has changed since it was imported"):
        first_result(old)
    assert first_result(load(path).kernel) == 22
    path.write_text("def kernel(out):\n    out[0] = 333\n")
    assert first_result(load(path).kernel) == 333


def test_executed_text_is_found_while_a_running_function_holds_it():
    decoy, text = "def kernel(out): out[0] = 6", "def kernel(out): out[0] = 7"
    exec(text, namespace := {})
    assert decoy != text and first_result(namespace["kernel"]) == 7


def test_executed_text_that_is_gone_is_refused():
    exec("".join(("def lo", "st(out): pass")), namespace := {})
    with pytest.raises(nd.CompileError, match="cannot find the source of `lost`"):
        first_result(namespace["lost"])


def test_a_command_line_program_has_a_source():
    program = (
        "from ndrange.frontends.python import translate_kernel\ndef k(): pass\n"
        "print(translate_kernel(k, [], [], local_size=(1, 1, 1)).name)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, "x"], text=True) == "k\n"


@pytest.mark.parametrize(
    "change",
    [
        "SCALE = 3",
        "SCALE = 2.0",
        "settings.offset = 0",
        "table['k'] = 0",
        "weights[1] = 0",
        "weights.append(0)",
        "helper = abs",
        "INNER = 0",
        "len = max",
        "cell.cell_contents = 0",
    ],
)
def test_a_change_to_anything_captured_is_noticed(change):
    source = """
        def helper(x):
            return x + INNER
        def make(closed):
            def kernel(out):
                out[0] = helper(SCALE + settings.offset + table["k"] + weights[1] + closed + len(out))
            return kernel
        kernel = make(10000)
        cell = kernel.__closure__[0]
    """
    settings = types.SimpleNamespace(offset=10)
    kernel = define(source, SCALE=2, INNER=100000, settings=settings, table={"k": 100}, weights=[0, 1000])
    captures = translate(kernel, np.zeros(1)).captures
    assert first_result(kernel) == 111113
    assert all(capture.holds() for capture in captures)
    exec(change, kernel.__globals__)
    assert not all(capture.holds() for capture in captures)


def test_a_captured_array_is_a_hidden_argument():
    table = np.float32([1, 2])

    def kernel(out):
        for _ in range(2):
            out[0] += table[1] + table[0]

    assert [array is table for array in translate(kernel, np.zeros(1)).arrays] == [True]
    table[1] = 5
    assert first_result(kernel) == 12


def test_a_captured_record_is_a_view():
    records = np.zeros(2, "u1,f8")
    record = records[1]

    def kernel(out):
        out[0] = record["f1"]

    (hidden,) = translate(kernel, np.zeros(1)).arrays
    records["f1"] = 4
    assert first_result(kernel) == hidden["f1"] == 4


def test_translation_is_deterministic():
    def kernel(out, n):
        a = b = c = d = 0
        while n:
            a, b, c, d, n = b + 1, c, d, a, n - 1
        out[0] = a

    assert len({print_module(translate(kernel, np.zeros(1), 3).module) for _ in range(3)}) == 1


def test_a_helper_that_is_patched_in_place_is_seen_to_change(queue):
    """That is what IPython's `%autoreload` does."""

    def helper(x, step=1):
        return x + step

    @nd.kernel
    def kernel(out):
        out[0] = helper(10)

    def result():
        for _ in range(3):
            kernel(out := np.zeros(1, int), global_size=1, queue=queue)
        return out[0]

    assert result() == 11
    helper.__code__ = (lambda x, step: x - step).__code__
    assert result() == 9
    helper.__defaults__ = (5,)
    assert result() == 5


@pytest.mark.parametrize(
    "source",
    [
        'text = """\ndef kernel(a): pass\n"""\ndef kernel(a):\n    a[0] = len("""\nabcd""")\n    """\nend\n"""',
        "if False: pass\nelse:\n    def kernel(a):\n# a comment\n        a[0] = (2 +\nabs(3))\nafter = 1",
        "table = [\nNone, lambda a: a.fill(2 +\nabs(3)),\nNone]\nkernel = table[1]",
    ],
)
def test_unindented_lines_in_and_around_a_kernel(source):
    interpreted(define(source), out := np.zeros(1, int))
    assert out[0] == 5
