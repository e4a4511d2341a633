"""Timing and memory measurement."""

import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from contenders import CONTENDERS, Case

AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
# glibc gives large blocks back to the system, so PyTorch gets fresh pages for them at every call.
KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}
SETTLE = 0.12  # seconds for the last contender's threads to stop spinning
ROUNDS = 7
TURN = 0.15  # a quick contender repeats for about this long in each turn


def interleaved(runs, rounds=ROUNDS):
    """The median seconds of each. They take turns, so that a slow minute is slow for all alike."""
    times = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(SETTLE)
            first = seconds(run)
            repeats = int(TURN / first)  # a short call is also too cold to count after the pause
            times[name].append(median(seconds(run) for _ in range(repeats)) if repeats else first)
    return {name: median(each) for name, each in times.items()}


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def check_agreement(runs):
    """The largest difference from PyTorch, as a share of its largest output. This also warms up."""
    results = {name: run() for name, run in runs.items()}
    expected = results.get("pytorch", next(iter(results.values())))
    errors = {n: np.abs(y - expected).max() / np.abs(expected).max() for n, y in results.items()}
    if not all(error <= 1e-4 for error in errors.values()):
        sys.exit(f"the outputs disagree: {errors}")
    return errors


def gemm_peak():
    """GFLOP/s of NumPy's best large product, on the benchmark's threads."""
    a, out = np.ones((2048, 2048), np.float32), np.empty((2048, 2048), np.float32)
    return 2 * 2048**3 / min(seconds(lambda: np.matmul(a, a, out)) for _ in range(10)) / 1e9


def is_set(variables):
    return variables.items() <= os.environ.items()


def is_held_to_avx2():
    """ONNX Runtime cannot be held, so it is left out then."""
    return is_set(AVX2)


def in_a_fresh_process(*arguments):
    """The number that this script prints."""
    command = [sys.executable, *map(str, arguments)]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def peak_mebibytes():
    """Not by getrusage, whose peak is inherited from the parent."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peak_memory(contender, case):
    """The MiB that a fresh process needs to load the network and run it twice."""
    return in_a_fresh_process(__file__, contender, case.name, case.folder)


def process_runner(bytecode, *arguments):
    """With its bytecode cached in this folder, as it is after `pip install`."""
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(
        subprocess.run,
        [sys.executable, *arguments],
        env=environment,
        capture_output=True,
        check=True,
    )
    run()
    return run


if __name__ == "__main__":
    contender, name, folder = sys.argv[1:]
    case = Case(name, folder)
    run = CONTENDERS[contender](case, case.input())
    run()
    run()
    print(peak_mebibytes())
