import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.usefixtures("_binaries")
def test_the_demo_shows_a_bad_release_diagnosed_and_fixed():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-m", "tests.demo"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done
    assert [line[-2] for line in done.stdout.splitlines() if line.startswith("(exit code")] == ["0", "1", "0"]
    assert "cannot pull" in done.stdout and "keeps crashing" in done.stdout
