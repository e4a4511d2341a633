"""Measures dlfc beside its peers, and records the results. See docs/performance.md.

python benchmarks/run.py                     every table, into benchmarks/results/
python benchmarks/run.py training --avx2     one table, with every engine held to AVX2
python benchmarks/run.py --kept-memory       inference, with an allocator that keeps what is freed
python benchmarks/run.py tuned --only dcgan  some rows, which are shown and not recorded

It needs Linux, for /proc.
"""

import argparse
import json
import os
import platform
import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import measuring
from contenders import THREADS
from threadpoolctl import threadpool_limits

from dlfc.runtime.backends.scheduled.threads import blas

RESULTS = Path(__file__).with_name("results")

# Each table has the function that measures a row, and the arguments of its rows.
TABLES = {
    "examples": (
        "inference.times",
        "vgg16:8 resnet18:16 resnet18:1 resnet50:16 lenet_relu:1024 mlp:1024 mobilenet_v2:16 "
        "ohlc20:64 unet:2 cifar_cnn:256",
    ),
    "tuned": (
        "inference.times",
        "efficientnet_b0:8 convnext_tiny:4 resnext50:4 resnet20:128 dcgan:32 m5:16 densenet121:4",
    ),
    # Never profile these, or tune to them: they show what a user's own network can expect.
    "untuned": (
        "inference.times",
        "mobilenet_v3:8 mlp_mixer:4 regnet_y:8 squeezenet:16 linknet:4 tcn:16 densenet_bc:32",
    ),
    "sequences": ("inference.times", "minilm:16 vit_b16:4 lstm:64"),
    "mixed_lengths": ("inference.mixed_lengths", "minilm:64"),
    "generation": (
        "generation.generation",
        "distilbert/distilgpt2 openai-community/gpt2 HuggingFaceTB/SmolLM2-135M-Instruct",
    ),
    "training": (
        "training.step",
        "mlp:128 lenet_relu:128 cifar_cnn:128 char_gpt:12 char_lstm:12 ohlc20:32 resnet18:8",
    ),
    "fine_tuning": ("training.fine_tuning", "resnet18:512"),
    "memory": ("inference.memory", "resnet50:64 resnet50:256"),
    "switches": (
        "inference.switch",
        "winograd:resnet18:16 blocking:resnet50:1 fold_batchnorm:mobilenet_v2:16 "
        "fusion:mobilenet_v2:16 tiles:resnet18:16 bands:vgg16:8 split:resnet18:1 "
        "pool_first:lenet_relu:1024 batch_last:lenet_relu:1024 depthwise:mobilenet_v2:16 "
        "subpixel:dcgan:32 space_to_depth:resnet18:16 widen_groups:resnext50:4 "
        "fold_scaling:mlp:1024 flatten_in_place:ohlc20:64 fuse_attention:vit_b16:4",
    ),
    "cost_model": ("cost_model.regrets", None),
    "waits": ("waits.waits", None),
}
ONLY_NATIVE = ("fine_tuning", "memory", "switches", "waits")
# Each kind of run has its environment variables, and its tables.
RUNS = {
    "native": ({}, list(TABLES)),
    "avx2": (measuring.AVX2, [name for name in TABLES if name not in ONLY_NATIVE]),
    "kept_memory": (measuring.KEPT_MEMORY, ["examples", "tuned", "untuned", "sequences"]),
}


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ("numpy", "torch", "onnxruntime", "transformers")
    return {
        "processor": processor[1] if processor else platform.machine(),
        "blas": sorted({f"{b['internal_api']} {b.get('architecture', '')}" for b in blas().info()}),
        "gflops": round(measuring.gemm_peak()),
        **{name: version(name) for name in libraries},
    }


def measured(table, only):
    path, rows = TABLES[table]
    module, name = path.split(".")
    function = getattr(import_module(module), name)
    if rows is None:
        yield from function().items()
        return
    for row in rows.split():
        if not only or any(each in row for each in only):
            yield row, function(*(int(x) if x.isdigit() else x for x in row.split(":")))


def record(run, table, rows):
    path = RESULTS / f"{run}.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    RESULTS.mkdir(exist_ok=True)
    path.write_text(json.dumps(results | {table: rows}, indent=1) + "\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--avx2", dest="run", action="store_const", const="avx2", default="native")
    parser.add_argument("--kept-memory", dest="run", action="store_const", const="kept_memory")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    variables, every = RUNS[options.run]
    if not measuring.is_set(variables):  # libraries read these as they load
        os.execve(sys.executable, sys.orig_argv, os.environ | variables)
    threadpool_limits(THREADS, "blas")
    if not options.only:
        record(options.run, "machine", machine())
    for table in options.tables or every:
        rows = {}
        for row, figures in measured(table, options.only):
            rows[row] = {name: float(f"{value:.4g}") for name, value in figures.items()}
            print(table, row, rows[row], flush=True)
        if not options.only:
            record(options.run, table, rows)


if __name__ == "__main__":
    main()
