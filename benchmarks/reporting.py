"""What the benchmarks share: their cases, and their Markdown tables."""

import platform
import re
import tempfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import measuring
from contenders import THREADS, Case
from threadpoolctl import threadpool_limits

from dlfc.runtime.backends.scheduled.threads import blas


@contextmanager
def prepared(row):
    name, batch = row.split(":")
    with tempfile.TemporaryDirectory() as folder:
        yield Case(name, folder).prepare(), int(batch)


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(*headings):
    print()
    show(*headings)
    print(f"|---|{'--:|' * (len(headings) - 1)}")


def against(ratio, target):
    return f"{ratio:.2f}" + (
        f" ({'≤' if ratio <= target else '**misses**'} {target})" if target else ""
    )


def show_machine():
    """Returns its GEMM peak."""
    threadpool_limits(THREADS, "blas")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernels = ", ".join(f"{b['internal_api']} {b.get('architecture', '')}" for b in blas().info())
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "onnxruntime"))
    peak = measuring.gemm_peak()
    print(f"{processor[1] if processor else platform.machine()}, {THREADS} threads; {versions}")
    print(f"NumPy's BLAS: {kernels}, peaking at {peak:.0f} GFLOP/s")
    return peak
