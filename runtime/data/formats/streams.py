"""Reading binary files whose headers cannot be trusted, compressed or not."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors

Stream = IO[bytes] | BufferedIOBase

DAMAGE = (EOFError, ValueError, OverflowError, zlib.error, gzip.BadGzipFile, tarfile.TarError)
GZIP_MAGIC = b"\x1f\x8b"
BEST_COMPRESSION = 1032  # no gzip file unpacks to more than this many times its size
PIECE_BYTES = 2**20


@contextmanager
def open_unpacked(path: Path) -> Iterator[tuple[BufferedIOBase, int]]:
    """The file's content, and the most bytes that it could have.

    The suffix is not asked, since browsers unpack a download and keep its name.
    """
    with file_errors("read", path), path.open("rb") as file:
        size = path.stat().st_size
        try:
            if file.peek().startswith(GZIP_MAGIC):
                with gzip.GzipFile(fileobj=file) as unpacked:
                    yield unpacked, size * BEST_COMPRESSION
            else:
                yield file, size
        except DAMAGE as error:
            raise Error(f"{path} is truncated or damaged", notes=[str(error)]) from None


def read_up_to(stream: Stream, count: int) -> bytearray:
    """Memory grows with what is there, where `read(count)` would allocate `count` at once."""
    content = bytearray()
    while piece := stream.read(min(PIECE_BYTES, count - len(content))):
        content += piece
    return content
