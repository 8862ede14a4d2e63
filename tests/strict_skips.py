"""A pytest plugin with which a skipped test fails, unless its reason is listed here.

`.ci/run` turns it on, so that a server or a library that was not installed cannot pass unseen.
"""

import pytest

# A reason that begins with one of these is accepted. The marks in platforms.py give the first four.
ACCEPTED = (
    "needs an x86 processor",
    "needs a POSIX system",
    "needs Linux",
    "needs a Python that programs can embed",
    "needs a GPU",
    "downloads",  # LPIPS's backbone, which is opt-in
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _judged((yield))


def _judged(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(ACCEPTED):
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that strict_skips.py does not list: {reason}"
    return report
