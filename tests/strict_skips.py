"""A pytest plugin with which a skipped test fails, unless its reason is listed here.

`.ci/run` turns it on, so that a server or a library that was not installed cannot pass unseen.
"""

import sys

import pytest

# A reason that begins with one of these is accepted where its condition holds. The marks in
# platforms.py hold their own conditions.
ACCEPTED = {
    "needs an x86 processor": True,
    "needs a POSIX system": True,
    "needs Linux": True,
    "needs a GPU": True,
    "downloads": True,  # LPIPS's backbone, which is opt-in
    "needs VapourSynth": sys.version_info < (3, 12),  # `.ci/run` tries it on 3.12 as well
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _judged((yield))


def _judged(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not any(holds and reason.startswith(start) for start, holds in ACCEPTED.items()):
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that strict_skips.py does not list: {reason}"
    return report
