"""`dlfc run`"""

import io
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlfc.cli import options, terminal
from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import write_whole
from dlfc.compiler.ir import Origin
from dlfc.compiler.notation import counted, shorten, times
from dlfc.compiler.program import Layer
from dlfc.viz.columns import ruled

if TYPE_CHECKING:
    import numpy as np

    from dlfc.runtime.profile import Profile

SHOWN_WHEN_SAVING = 10  # samples


@click.command("run")
@options.network_options
@click.argument("inputs", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE.npy",
    help="Save the results. A network with several outputs needs FILE.npz.",
)
@options.weight_options
@options.classes_option
@click.option(
    "--top", type=click.IntRange(min=1), default=5, show_default=True, help="Classes to show."
)
@click.option("--layer", metavar="NAME", help="Give this layer's result instead of the output.")
@click.option("--profile", is_flag=True, help="Show each layer's kernel, time and GFLOP/s.")
@options.pixels_option
@options.backend_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    inputs: tuple[Path, ...],
    output: Path | None,
    weights: Path | None,
    seed: int,
    classes: Path | None,
    top: int,
    layer: str | None,
    profile: bool,
    pixels: str | None,
    **how: Any,
) -> None:
    """Run on images, folders, .npy, .npz or CSV files."""
    from dlfc.runtime.inputs import Reader
    from dlfc.viz.results import class_count, result_lines

    network = options.open_network(net, defines, outputs=[output])
    program = network.program
    wanted = {layer: program.result_named(layer)} if layer else program.outputs
    if output:
        _check_output(output, wanted)
        options.protect_inputs(output, weights, classes, *inputs)
    names = options.class_names(classes, wanted)
    model = options.bind_weights(network, weights, seed, **how)
    name, first = next(iter(program.outputs.items()))
    if not classes and model.classes and class_count(first) == len(model.classes):
        names = {name: list(model.classes)}

    lines: list[str] = []
    kept, timed, samples = [], None, count(1)
    for batch in Reader(program, terminal.Notes(), model.columns or (), pixels).batches(inputs):
        results = model.activations(batch.arrays, wanted) if layer else model.outputs(batch.arrays)
        kept += [results] if output else []
        for index, sample in enumerate(batch.names):
            if next(samples) <= SHOWN_WHEN_SAVING or not output:
                for name, values in results.items():
                    title = f"{sample} ({name})" if layer or len(results) > 1 else sample
                    lines += result_lines(title, wanted[name], values[index], names.get(name), top)
        timed = timed or (model.profile(batch.arrays) if profile else None)
    if output:
        _save(output, kept)
    terminal.show("\n".join([*lines, *(_profile_lines(timed) if timed else [])]))


def _check_output(output: Path, wanted: Mapping[str, Layer]) -> None:
    allowed = (".npz",) if len(wanted) > 1 else (".npy", ".npz")
    if output.suffix.lower() not in allowed:
        raise Error(
            f"cannot save {counted(len(wanted), 'output')} as {output}",
            help=f"give -o a file that ends in {' or '.join(allowed)}",
        )


def _save(path: Path, batches: Sequence[Mapping[str, "np.ndarray"]]) -> None:
    import zipfile

    import numpy as np

    arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    content = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(content, next(iter(arrays.values())))
    else:  # not np.savez, which would take an output named `file` for its own argument
        with zipfile.ZipFile(content, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    write_whole(path, content.getvalue())
    terminal.note(f"wrote {path}: {', '.join(times(array.shape) for array in arrays.values())}")


def _profile_lines(profile: "Profile") -> list[str]:
    rows = [
        [
            step.kernel,
            f"{step.seconds * 1e3:.3f}",
            f"{step.seconds / profile.seconds:.1%}",
            f"{step.gflops:.0f}" if step.macs else "",
            shorten(str(Origin(step.layers)), 120),
        ]
        for step in profile.steps
    ]
    rest = max(0.0, profile.seconds - sum(step.seconds for step in profile.steps))
    rows.append(
        ["", f"{rest * 1e3:.3f}", f"{rest / profile.seconds:.1%}", "", "waiting and overhead"]
    )
    gflops = 2 * sum(step.macs for step in profile.steps) / profile.seconds / 1e9
    total = [
        "Total",
        f"{profile.seconds * 1e3:.3f}",
        "",
        f"{gflops:.0f}",
        f"a batch of {profile.batch}",
    ]
    return [
        "",
        *ruled([["Kernel", "ms", "Share", "GFLOP/s", "Layers"], *rows, total], "<>>><", True),
    ]
