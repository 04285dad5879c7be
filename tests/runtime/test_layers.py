"""The layers as the environment turns them on."""

import json

PROGRAM = """
    from ndrange.conformance.tools import bump
    kept = nd.zeros(4, np.int32)
    for _ in range(1200):
        bump(kept)
"""


def test_the_trace_is_whole_at_exit(run_script, device, tmp_path):
    path = tmp_path / 'my "trace".json'
    result = run_script(PROGRAM, NDRANGE_TRACE=str(path), NDRANGE_DEVICE=device.name)
    assert (result.returncode, result.stderr) == (0, "")
    assert [entry["name"] for entry in json.loads(path.read_bytes())].count("add") == 2400


def test_leaks_and_the_log(run_script):
    result = run_script(PROGRAM, NDRANGE_LEAKS="1", NDRANGE_LOG="info")
    assert "ndrange: opened <Queue on cpu>" in result.stderr
    assert "16 bytes of device memory, made at" in result.stderr
    assert "script.py:5" in result.stderr.splitlines()[-2]
