"""Famous convolutional networks, as written with blocks and as an importer would list them."""

from collections import Counter
from functools import cache
from pathlib import Path

from dlfc.compiler.frontend import compile_text
from support.drawn_networks import EXAMPLES

SOURCES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parent / "convnets").glob("*.dl"))
}


@cache
def famous(name, flat=False):
    program = compile_text((EXAMPLES | SOURCES)[name])
    return compile_text(flat_source(program)) if flat else program


def flat_source(program):
    """One labelled layer to a line, level by level, so that branches are interleaved."""
    depths, names, counts, lines = {}, {}, Counter(), []
    for layer in program.layers.values():
        depths[layer] = 1 + max((depths[source] for source in layer.sources), default=0)
    for layer in sorted(depths, key=depths.get):
        counts[layer.kind] += 1
        name = names[layer] = f"{layer.kind}_{counts[layer.kind]}"
        operands = ", ".join(names[source] for source in layer.sources)
        if not operands:
            lines.append(f"{name}: input {layer.call.removeprefix('input ')}")
        elif layer.kind in ("add", "mul", "concat"):
            lines.append(f"{name}: {layer.kind}({operands})")
        else:
            lines.append(f"{operands} -> {name}: {layer.call}")
    lines.append("output " + ", ".join(names[layer] for layer in program.outputs.values()))
    return f"network {program.name} {{\n" + "\n".join(lines) + "\n}"
