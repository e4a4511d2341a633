"""`dlfc import`"""

from pathlib import Path

import click

from dlfc.cli import options, terminal
from dlfc.cli.opening import open_network
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import check_writable, write_whole
from dlfc.compiler.base.notation import counted, printable, shorten
from dlfc.network import EXPORTERS


@click.command("import")
@options.network_options
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    metavar="FILE.dl",
    help="The weights go beside it, as FILE.safetensors.",
)
@click.option("--force", is_flag=True, help="Replace an existing source and weights.")
def command(net: Path, defines: dict[str, str], output: Path, force: bool) -> None:
    """Turn an ONNX file into readable source and its weights."""
    from dlfc.runtime.backends.onnx.import_check import check_import

    if net.suffix.lower() != ".onnx":
        raise Error(
            f"import takes a file that ends in .onnx, and not {net}",
            help=EXPORTERS.get(net.suffix.lower()),
        )
    if output.suffix.lower() != ".dl":
        raise Error(f"import writes source, so -o must end in .dl, and not be {output}")
    weights = output.with_suffix(".safetensors")
    network = open_network(net, defines, outputs=[output, weights])
    for path in (output, weights):
        if path.exists() and not force:
            raise Error(f"{path} exists already", help="choose another -o, or add --force")
        check_writable(path)
    model, imported = network.compile(optimize=False), network.imported
    assert imported
    if obstacle := check_import(imported, model.weights):
        terminal.note(
            printable(shorten(f"note: the import was not checked, since {obstacle}", 300))
        )
    model.save(weights)
    write_whole(output, imported.source.encode())
    lines, params = counted(imported.source.count("\n"), "line"), network.program.params
    terminal.note(f"wrote {output} ({lines}) and {weights} ({counted(params, 'parameter')})")
