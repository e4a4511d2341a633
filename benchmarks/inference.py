"""dlfc beside PyTorch and ONNX Runtime. See docs/performance.md. It needs Linux, for /proc.

python benchmarks/inference.py                  every table
python benchmarks/inference.py resnet18:16 …    the times of these networks, at these batches
python benchmarks/inference.py --switches       what each optimization buys
"""

import argparse
import tempfile

import contenders
import measuring
from contenders import CONTENDERS
from reporting import against, prepared, show, show_machine, table

# Our time divided by PyTorch's and by ONNX Runtime's should be at most these.
TARGETS = {
    "vgg16:8": (0.55, 0.75),
    "resnet18:16": (0.6, 0.9),
    "resnet18:1": (1.0, 1.5),
    "resnet50:16": (0.8, 1.2),
    "lenet_relu:1024": (0.55, 1.1),
    "mlp:1024": (1.0, 1.1),
    "mobilenet_v2:16": (1.2, 3.0),
    "ohlc20:64": (1.0, 1.5),
    "unet:2": (1.0, 1.5),
    "cifar_cnn:256": (1.0, 1.5),
}
FURTHER = ("alexnet:8", "inception:16", "autoencoder:256")

# Each optimization, and a network to which it applies.
SWITCHES = {
    "winograd": "resnet18:16",
    "blocking": "resnet18:16",
    "fold_batchnorm": "resnet18:16",
    "fusion": "resnet18:16",
    "tiles": "resnet18:16",
    "pool_first": "lenet_relu:1024",
    "batch_last": "lenet_relu:1024",
    "split": "resnet18:1",
    "bands": "vgg16:8",
    "depthwise": "mobilenet_v2:16",
    "concat_in_place": "inception:16",
    "fold_scaling": "mlp:1024",
    "flatten_in_place": "ohlc20:64",
}


def times(rows, rounds, peak):
    table(
        *("Network", "Batch", "dlfc ms", "Plain ms", "PyTorch ms", "ORT ms"),
        *("÷ PyTorch", "÷ ORT", "Of GEMM peak", "Error"),
    )
    for row in rows:
        with prepared(row) as (case, batch):
            runs = {name: make(case, case.input(batch)) for name, make in CONTENDERS.items()}
        error = measuring.check_agreement(runs)["scheduled"]
        taken = measuring.interleaved(runs, rounds)
        ours, peers = taken["scheduled"], [min(taken["pytorch"], taken["pytorch_channels_last"])]
        peers.append(taken["onnx_runtime"])
        show(
            case.name,
            batch,
            *(
                f"{1e3 * each:.{2 if each < 0.01 else 1 if each < 0.1 else 0}f}"
                for each in (ours, taken["plain"], *peers)
            ),
            *map(against, (ours / peer for peer in peers), TARGETS.get(row, (None, None))),
            f"{2 * case.macs * batch / ours / 1e9 / peak:.0%}",
            f"{error:.0e}",
        )


def memory():
    table("Peak MiB", "Batch", "dlfc", "PyTorch", "ORT", "÷ PyTorch")
    for row, target in (("resnet50:64", 0.5), ("resnet50:256", None)):
        with prepared(row) as (case, batch):
            peaks = {n: measuring.peak_memory(n, case, batch) for n in CONTENDERS if n != "plain"}
        ours, pytorch = peaks["scheduled"], min(peaks["pytorch"], peaks["pytorch_channels_last"])
        sizes = (f"{each:.0f}" for each in (ours, pytorch, peaks["onnx_runtime"]))
        show(case.name, batch, *sizes, against(ours / pytorch, target))


def start_up(rounds):
    commands = (
        ["-m", "dlfc", "summary", contenders.EXAMPLES / "resnet50.dl"],
        ["-c", "import torch"],
    )
    with tempfile.TemporaryDirectory() as bytecode:
        runs = {each[-1]: measuring.process_runner(bytecode, *each) for each in commands}
        ours, torch = measuring.interleaved(runs, rounds).values()
    table("Start-up", "`dlfc summary` ms", "`import torch` ms", "Ratio")
    show("resnet50", f"{1e3 * ours:.0f}", f"{1e3 * torch:.0f}", against(ours / torch, 0.25))


def switches(rounds):
    table("Turned off", "Network", "Batch", "Time ÷ with it")
    for technique, row in SWITCHES.items():
        with prepared(row) as (case, batch):
            x = case.input(batch)
            runs = {each: contenders.scheduled_without(each, case, x) for each in ("", technique)}
        measuring.check_agreement(runs)
        with_it, without = measuring.interleaved(runs, rounds).values()
        show(f"`{technique}`", case.name, batch, f"{without / with_it:.2f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="NETWORK:BATCH")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--switches", action="store_true")
    options = parser.parse_args()

    peak = show_machine()
    if options.switches:
        switches(options.rounds)
        return
    times(options.rows or [*TARGETS, *FURTHER], options.rounds, peak)
    if not options.rows:
        memory()
        start_up(options.rounds)


if __name__ == "__main__":
    main()
