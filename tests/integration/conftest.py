import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    """Runs Python with some arguments in a folder that holds the given files, and returns all that it wrote."""

    def run(*arguments, files=(), status=0, launcher=(), **environment):
        for name, text in dict(files).items():
            (tmp_path / name).write_text(textwrap.dedent(text))
        result = subprocess.run(
            [*launcher, sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    return run
