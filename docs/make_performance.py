"""Rewrites the tables that come from `benchmarks/results/`: `python docs/make_performance.py`."""

import json
from pathlib import Path
from statistics import geometric_mean, mean

from marked_tables import with_tables

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "docs" / "performance.md", ROOT / "README.md")
NATIVE, AVX2, KEPT_MEMORY = (
    json.loads((ROOT / "benchmarks" / "results" / f"{name}.json").read_text(encoding="utf-8"))
    for name in ("native", "avx2", "kept_memory")
)
# A column of ratios has its heading, its results, and the peer that our time is divided by.
PYTORCH, ORT = ("÷ PyTorch", NATIVE, "pytorch"), ("÷ ONNX Runtime", NATIVE, "onnx_runtime")
PYTORCH_AVX2 = ("÷ PyTorch, AVX2", AVX2, "pytorch")
PEERS = (PYTORCH, ORT, PYTORCH_AVX2)
INFERENCE = (*PEERS, ("÷ PyTorch, memory kept", KEPT_MEMORY, "pytorch"))
MACHINE = """The processor is {processor}, with NumPy {numpy}, PyTorch {torch},
ONNX Runtime {onnxruntime} and `transformers` {transformers}.
NumPy's largest products reach {gflops} GFLOP/s there, and {avx2} with AVX2."""
FINE_TUNING = """Ten epochs of a new head on a frozen ResNet-18 take {:.2f} times as long as
one forward pass over the same 512 images."""


def table(headings, rows):
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def milliseconds(seconds):
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"


def ratio(column, name, row):
    _, results, peer = column
    return results[name][row]["dlfc"] / results[name][row][peer]


def ratios(columns, name, rows):
    """For one row, or the geometric means of several."""
    return [f"{geometric_mean(ratio(x, name, row) for row in rows):.2f}" for x in columns]


def timings(name, columns):
    rows = [
        [*row.split(":"), milliseconds(figures["dlfc"]), *ratios(columns, name, [row])]
        for row, figures in NATIVE[name].items()
    ]
    if len(rows) > 3:
        rows.append(["**Geometric mean**", "", "", *ratios(columns, name, NATIVE[name])])
    return table(["Network", "Batch", "dlfc ms", *(x[0] for x in columns)], rows)


def mixed_lengths():
    ((row, figures),) = NATIVE["mixed_lengths"].items()
    rows = [
        [how, *ratios([(*x[:2], x[2] + suffix) for x in PEERS], "mixed_lengths", [row])]
        for how, suffix in (("Pad all the texts", ""), ("Sort them by length", "_sorted"))
    ]
    return table(
        [f"dlfc takes {milliseconds(figures['dlfc'])} ms. The peers", *(x[0] for x in PEERS)],
        rows,
    )


def generation():
    columns = [
        ("÷ `transformers`", NATIVE, "transformers"),
        ("÷ `transformers`, AVX2", AVX2, "transformers"),
        ("÷ its products alone", NATIVE, "products"),
    ]
    rows = [
        [
            row.partition("/")[2],
            milliseconds(figures["dlfc"]),
            *ratios(columns, "generation", [row]),
            f"{figures['peak'] / figures['weights']:.2f}",
        ]
        for row, figures in NATIVE["generation"].items()
    ]
    return table(
        ["Model", "ms for a token", *(x[0] for x in columns), "Peak memory ÷ weights"], rows
    )


def memory():
    rows = [
        [*row.split(":"), *(f"{figures[x]:,.0f}" for x in ("dlfc", "pytorch", "onnx_runtime"))]
        for row, figures in NATIVE["memory"].items()
    ]
    return table(["Peak MiB", "Batch", "dlfc", "PyTorch", "ONNX Runtime"], rows)


def switches():
    rows = [
        [f"`{row.split(':')[0]}`", *row.split(":")[1:], f"{each['without'] / each['dlfc']:.2f}"]
        for row, each in NATIVE["switches"].items()
    ]
    return table(["Turned off", "Network", "Batch", "Time ÷ with it"], rows)


def cost_model():
    rows = []
    for name, results in (("AVX-512", NATIVE), ("AVX2", AVX2)):
        layers = results["cost_model"].values()
        regrets, options = ([x[key] for x in layers] for key in ("regret", "options"))
        rows.append(
            [
                name,
                len(regrets),
                f"{sum(options):,.0f}",
                f"{mean(regrets):.3f}",
                f"{max(regrets):.2f}",
            ]
        )
    return table(["Kernels", "Layers", "Choices timed", "Mean", "Worst"], rows)


def headline():
    groups = {
        "examples": "Ten examples",
        "tuned": "Seven well-known networks that we tuned on",
        "untuned": "Seven that we did not",
    }
    best = sorted(NATIVE["examples"], key=lambda row: ratio(ORT, "examples", row))[:2]
    rows = [
        ["{} at batch {}".format(*x.split(":")), *ratios(INFERENCE, "examples", [x])] for x in best
    ]
    rows += [
        [f"{text}: geometric mean", *ratios(INFERENCE, x, NATIVE[x])] for x, text in groups.items()
    ]
    return table(["Inference", *(x[0] for x in INFERENCE)], rows)


def tables():
    machine, (tuning,) = NATIVE["machine"], NATIVE["fine_tuning"].values()
    default_adam = ("÷ with its default Adam", NATIVE, "pytorch_default")
    waits = [[row, f"{figures['dlfc']:.2f}"] for row, figures in NATIVE["waits"].items()]
    return {
        "machine": MACHINE.format(**machine, avx2=AVX2["machine"]["gflops"]),
        **{
            name: timings(name, INFERENCE) for name in ("examples", "tuned", "untuned", "sequences")
        },
        "training": timings("training", (PYTORCH, default_adam, PYTORCH_AVX2)),
        "fine_tuning": FINE_TUNING.format(tuning["dlfc"] / tuning["forward"]),
        "waits": table(["Wait", "Seconds"], waits),
        **{
            f.__name__: f()
            for f in (mixed_lengths, generation, memory, switches, cost_model, headline)
        },
    }


def current_page(path):
    return with_tables(path, tables())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current_page(page), encoding="utf-8")
