import os
import subprocess
import sys
from pathlib import Path

SAMPLE = """
import pytest

@pytest.mark.skip(reason="needs a GPU")
def test_listed(): ...

@pytest.mark.skip(reason="needs ffmpeg")
def test_marked(): ...

def test_called():
    pytest.skip("needs a server")
"""


def test_a_skip_fails_unless_its_reason_is_listed(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('not_there')\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "strict_skips", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 skipped, 2 errors" in done.stdout
