"""A last line by which we know a file that is still as we wrote it, and so may be replaced."""

import hashlib

_MARK = b"# Once this file is edited, dlfc replaces it only with --force: "


def _last_line(lines: list[bytes]) -> bytes:
    return _MARK + hashlib.sha256(b"\n".join(lines)).hexdigest()[:16].encode()


def with_checksum(source: str) -> bytes:
    lines = [*source.encode().splitlines(), b"", b""]
    return b"\n".join([*lines, _last_line(lines), b""])


def is_unedited(content: bytes) -> bool:
    """Other line ends, a byte order mark and blank lines at the end are no edits."""
    *lines, last = content.removeprefix(b"\xef\xbb\xbf").rstrip().splitlines() or [b""]
    return last == _last_line(lines)
