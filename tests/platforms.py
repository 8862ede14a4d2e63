"""Marks for the tests that only some systems can run."""

import os
import platform
import sys
import sysconfig
from pathlib import Path

import pytest

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

needs_x86 = pytest.mark.skipif(not IS_X86, reason="needs an x86 processor")
# For signals, fork, named pipes, links, permissions, a shell, and names that Windows forbids.
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX system")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
needs_libpython = pytest.mark.skipif(
    sys.platform == "linux"
    and not any(Path(sysconfig.get_config_var("LIBDIR")).glob("libpython3.*.so")),
    reason="needs a Python that programs can embed",
)
