import subprocess
import sys

import pytest


@pytest.fixture
def run(tmp_path):
    """`ndrange run` in a process of its own, in a folder that holds `files`."""

    def run(*words, files=None, device="cpu", stdin=""):
        for name, content in (files or {}).items():
            path = tmp_path / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        words = [sys.executable, "-m", "ndrange", "run", "--device", str(device), *map(str, words)]
        folder = tmp_path if files else tmp_path.parent  # the cache's key has the folder in it
        return subprocess.run(words, cwd=folder, input=stdin, capture_output=True, text=True, timeout=600)

    return run
