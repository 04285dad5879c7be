from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "sources/endings.cu"


def test_output_keeps_its_order_and_destructors_reach_the_device(run, device):
    result = run(SOURCE, "--", "return", device=device)
    assert result.stdout.splitlines() == ["made 0", "kernel 1", "host", "atexit", "kernel 2", "freed 0"]
    assert result.returncode == 7


@pytest.mark.parametrize(("how", "status"), [("thread", 9), ("callback", 8), ("fork", 13)])
def test_any_thread_may_exit(run, how, status):
    result = run(SOURCE, "--", how)
    assert result.returncode == status and "atexit" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("how", "status", "message", "quoted"),
    [
        ("segfault", 139, "crashed on a bad memory access", "*nowhere = 1"),
        ("assert", 134, "aborted", "assert(count == 0)"),
        ("throw", 134, "uncaught exception", "throw 1"),
        ("copy", 139, "crashed on a bad memory access", "cudaMemcpy(global"),
        ("overflow", 139, "crashed on a bad memory access", "endings.cu:"),
        ("kernel", 139, "in a kernel", "ndrange check"),
    ],
)
def test_a_crash_ends_with_a_message_and_its_line(run, how, status, message, quoted):
    result = run(SOURCE, "--", how)
    assert (result.returncode, result.stdout) == (status, "made 0\n"), result.stderr
    assert message in result.stderr and quoted in result.stderr and "Traceback" not in result.stderr
