"""`--watch`: a server on loopback that has the newest page, and a loop that keeps it so."""

import json
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from dlfc.cli import terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import files_read_for
from dlfc.network import is_source
from dlfc.viz.explorer import Page, page_text

LOOPBACK = "127.0.0.1"
POLL = 0.15  # seconds between looks at the files
USUAL_PORTS = range(20_000, 30_000)  # below those that systems hand out themselves
LONGEST_WAIT = 20.0  # before a request for news is answered with none


def _version() -> str:
    """Not a count, since a page may outlive the server and meet the next one."""
    return secrets.token_hex(8)


class News:
    """The last good page's data, and the mistake in the file since then, if there is one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._latest: Mapping[str, Any] = {"version": _version(), "data": None, "problem": None}

    def publish(self, **changes: object) -> None:
        with self._changed:
            self._latest = {**self._latest, **changes, "version": _version()}
            self._changed.notify_all()

    def after(self, version: str) -> Mapping[str, Any]:
        with self._changed:
            if self._changed.wait_for(lambda: self._latest["version"] != version, LONGEST_WAIT):
                return self._latest
            return {"version": self._latest["version"]}


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, news: News, *arguments: Any) -> None:
        self.news = news
        super().__init__(*arguments)

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        # Another site can point its own name at loopback, but cannot make the browser send ours.
        if self.headers.get("Host", "").rsplit(":", 1)[0] not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif address.path == "/":
            self._send("text/html", page_text(None, watching=True))
        elif address.path == "/news":
            version = parse_qs(address.query).get("after", [""])[0]
            self._send("application/json", json.dumps(self.news.after(version)))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, kind: str, text: str) -> None:
        with suppress(ConnectionError):  # the reader has closed the page
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for the network's own errors."""


def _server(news: News, source: Path, port: int | None) -> ThreadingHTTPServer:
    """A file gets the same port each time if it is free, so an open page survives a restart."""
    handler = partial(_Handler, news)
    if port is None:
        usual = USUAL_PORTS[zlib.crc32(bytes(source.resolve())) % len(USUAL_PORTS)]
        with suppress(OSError):
            return ThreadingHTTPServer((LOOPBACK, usual), handler)
    try:
        return ThreadingHTTPServer((LOOPBACK, port or 0), handler)
    except OSError as error:
        raise Error(
            f"cannot serve on port {port or 0}: {error.strerror}", help="give another --port"
        ) from None


def watch(build: Callable[[], Page], files: Sequence[Path], port: int | None) -> None:
    """Until Ctrl-C. The first file is the network, and the files that it uses are watched too."""
    news = News()
    server = _server(news, files[0], port)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    terminal.show(f"http://{LOOPBACK}:{server.server_port}/")
    terminal.note(f"watching {files[0]}; Ctrl-C stops")
    used = _used_by(files[0])
    built, seen = None, _stamps([*files, *used])
    while True:
        time.sleep(POLL)
        seen, before = _stamps([*files, *used]), seen
        if seen == before != built:  # an editor that saves in two steps has finished
            used, were_used = _used_by(files[0]), used
            if used == were_used:  # a new file is stamped before it is read, or a save may be lost
                built = seen
                _rebuild(build, news)


def _used_by(net: Path) -> list[Path]:
    return files_read_for(net)[1:] if is_source(net) else []


def _rebuild(build: Callable[[], Page], news: News) -> None:
    try:
        news.publish(data=build().data, problem=None)
    except MemoryError:
        news.publish(problem=str(Error(terminal.NO_MEMORY)))
    except Error as error:
        terminal.show_diagnostics(error.diagnostics)
        news.publish(problem=str(error))


def _stamps(files: Sequence[Path]) -> list[object]:
    stamps: list[object] = []
    for path in files:
        with suppress(OSError):
            status = path.stat()
            stamps.append((path, status.st_mtime_ns, status.st_size, status.st_ino))
    return stamps
