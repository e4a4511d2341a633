"""The example networks, which ship with the package. Each opens by saying what it teaches."""

from importlib.resources import files

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.spelling import did_you_mean


def names() -> list[str]:
    paths = files(__name__).iterdir()
    return sorted(path.name.removesuffix(".dl") for path in paths if path.name.endswith(".dl"))


def source(name: str) -> str:
    if name not in names():
        help = did_you_mean(name, names()) or "`dlfc examples` lists them"
        raise Error(f"there is no example `{name}`", help=help)
    return files(__name__).joinpath(f"{name}.dl").read_text(encoding="utf-8")


def lesson(name: str) -> str:
    return source(name).partition("\n")[0].removeprefix("# ")
