"""Settings for all tests, and the check that none is skipped unnoticed in CI."""

import os

import pytest

# Test processes run side by side, so BLAS threads would only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# These tests need PyTorch, so they run only when they are named: `pytest tests/peers`.
collect_ignore = ["peers"]


def fail_if_unexpectedly_skipped(report):
    """If EXPECTED_SKIPS is set, its lines are the only reasons for which a test may be skipped."""
    expected = os.environ.get("EXPECTED_SKIPS")
    if expected is not None and report.skipped and not hasattr(report, "wasxfail"):
        _, _, message = report.longrepr
        reason = message.removeprefix("Skipped: ")
        if reason not in expected.splitlines():
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that is not in EXPECTED_SKIPS: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_unexpectedly_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """A whole file can be skipped while it is imported."""
    return fail_if_unexpectedly_skipped((yield))
