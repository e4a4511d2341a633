"""Files that are downloaded once, into the user's cache, and verified whenever they are used."""

import gzip
import hashlib
import io
import logging
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, temporary_folder
from dlfc.runtime.data.notes import Tell

CACHE_VARIABLE = "DLFC_DATA"
PATIENCE_SECONDS = 30  # with a server that sends nothing


@dataclass(frozen=True)
class Installed:
    """A system package's copy. Packagers compress files again, so only the content is known."""

    folder: Path
    checksums: dict[str, str]  # of each gzip file once it is unpacked


@dataclass(frozen=True)
class Download:
    address: str  # of the folder that holds the files
    checksums: dict[str, str]  # `algorithm:digest`, by file name
    installed: Installed | None = None


def fetch(name: str, download: Download, tell: Tell) -> list[Path]:
    """The verified files of a named set."""
    if (installed := download.installed) and _is_sound(installed):
        return [installed.folder / file for file in installed.checksums]
    folder = cache_folder() / name
    for file in _lacking(folder, download):
        with file_errors("create", folder):
            folder.mkdir(parents=True, exist_ok=True)
        if (folder / file).exists():
            tell(f"{folder / file} does not have the right checksum")
        tell(f"downloading {download.address}{file} to {folder}")
        _retrieve(download, file, folder)
    return [folder / file for file in download.checksums]


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111 (Path's own raises for `~nobody`)
    import pooch

    return Path(pooch.os_cache("dlfc"))


def _lacking(folder: Path, download: Download) -> list[str]:
    return [
        file for file, known in download.checksums.items() if not _matches(folder / file, known)
    ]


def _is_sound(installed: Installed) -> bool:
    try:
        return all(
            _matches(installed.folder / file, known, gzip.GzipFile)
            for file, known in installed.checksums.items()
        )
    except (Error, EOFError, zlib.error):  # a damaged copy is no reason not to download one
        return False


def _matches(
    path: Path, checksum: str, opener: Callable[[Path], io.FileIO | gzip.GzipFile] = io.FileIO
) -> bool:
    algorithm, digest = checksum.split(":")
    with file_errors("read", path):
        if not path.is_file():
            return False
        with opener(path) as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == digest


def _retrieve(download: Download, file: str, folder: Path) -> None:
    """The file comes into the cache only when it is whole, and its checksum is right."""
    import pooch

    address, checksum = download.address + file, download.checksums[file]
    downloader = pooch.HTTPDownloader(timeout=PATIENCE_SECONDS, chunk_size=2**16)
    pooch.get_logger().setLevel(logging.WARNING)  # it would repeat what was just told
    try:
        with temporary_folder(folder / file) as drafts:
            pooch.retrieve(address, checksum, fname=file, path=drafts, downloader=downloader)
            (drafts / file).replace(folder / file)
    except (OSError, ValueError) as error:  # the network's errors are OSErrors too
        files = _lacking(folder, download)
        wrong = f"the file from {address} has the wrong checksum, and was not kept"
        raise Error(
            f"cannot download {address}" if isinstance(error, OSError) else wrong,
            notes=[str(error), *(f"needed: {download.address}{name}" for name in files)],
            help=f"download what is needed another way, and put it in {folder}; "
            f"{CACHE_VARIABLE} chooses another cache",
        ) from None
