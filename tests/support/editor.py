"""An editor for the tests: pygls's protocol client, on `dlfc lsp` in a process of its own."""

import asyncio
import re
import sys

from lsprotocol import types
from pygls.lsp.client import LanguageClient

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
PATIENCE = 60  # seconds, after which a server that says nothing fails the test


class Editor:
    def __init__(self, root, encoding=None):
        self.encoding, self.texts, self.version = encoding or "utf-16", {}, 0
        self.published, self.messages = {}, []
        self.loop = asyncio.new_event_loop()
        self.client = client = LanguageClient("tests", "1")

        @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self.published[params.uri] = params

        @client.feature(types.WINDOW_SHOW_MESSAGE)
        def shown(params):
            self.messages.append(params.message)

        item = types.ClientCompletionItemOptions(snippet_support=True)
        capabilities = types.ClientCapabilities(
            general=types.GeneralClientCapabilities(position_encodings=encoding and [encoding]),
            text_document=types.TextDocumentClientCapabilities(
                completion=types.CompletionClientCapabilities(completion_item=item),
                hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown]),
            ),
        )
        self.loop.run_until_complete(client.start_io(sys.executable, "-m", "dlfc", "lsp"))
        self.started = self.ask(
            "initialize", types.InitializeParams(capabilities, root_uri=root.as_uri())
        )
        self.tell("initialized", types.InitializedParams())

    def ask(self, method, params):
        async def request():
            return await asyncio.wait_for(
                self.client.protocol.send_request_async(method, params), PATIENCE
            )

        return self.loop.run_until_complete(request())

    def tell(self, method, params):
        async def notify():
            self.client.protocol.notify(method, params)

        self.loop.run_until_complete(notify())

    def quit(self):
        self.ask("shutdown", None)
        self.tell("exit", None)
        self.loop.run_until_complete(self.client.stop())
        self.loop.close()

    def write(self, path, text):
        """Open the file or change it. `‸` marks the cursor."""
        self.uri = path if isinstance(path, str) else path.as_uri()
        self.cursor = self.position(text.partition("‸")[0])
        self.document = types.TextDocumentIdentifier(self.uri)
        self._send(self.uri, text.replace("‸", ""))

    def _send(self, uri, text):
        self.version += 1
        if uri in self.texts:
            document = types.VersionedTextDocumentIdentifier(version=self.version, uri=uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.tell(
                "textDocument/didChange", types.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = types.TextDocumentItem(uri, "dl", self.version, text)
            self.tell("textDocument/didOpen", types.DidOpenTextDocumentParams(item))
        self.texts[uri], self.latest = text, uri

    def close(self, uri):
        del self.texts[uri]
        document = types.TextDocumentIdentifier(uri)
        self.tell("textDocument/didClose", types.DidCloseTextDocumentParams(document))

    @property
    def text(self):
        return self.texts[self.uri]

    def position(self, before):
        codec, size = CODECS[self.encoding]
        lines = re.split("\r\n|\r|\n", before)
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // size)

    def offset(self, text, position):
        codec, size = CODECS[self.encoding]
        start = [0, *(match.end() for match in re.finditer("\r\n|\r|\n", text))][position.line]
        return start + len(text[start:].encode(codec)[: position.character * size].decode(codec))

    def covered(self, range, uri=None):
        text = self.texts[uri or self.uri]
        return text[self.offset(text, range.start) : self.offset(text, range.end)]

    def edited(self, text, edits):
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = (self.offset(text, each) for each in (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text

    def apply(self, edit):
        for uri, edits in edit.changes.items():
            self._send(uri, self.edited(self.texts[uri], edits))

    def diagnostics(self, path=None):
        async def wait():
            while getattr(self.published.get(self.latest), "version", None) != self.version:
                await asyncio.sleep(0.002)

        self.loop.run_until_complete(asyncio.wait_for(wait(), PATIENCE))
        self.outline()  # by the time of its answer, the other files' diagnostics have come too
        return list(self.published[path.as_uri() if path else self.uri].diagnostics)

    @property
    def whole(self):
        return types.Range(types.Position(0, 0), self.position(self.text))

    def inlay_hints(self):
        return self.ask("textDocument/inlayHint", types.InlayHintParams(self.document, self.whole))

    def hints(self):
        return {hint.position.line + 1: hint.label for hint in self.inlay_hints()}

    def actions(self):
        params = types.CodeActionParams(self.document, self.whole, types.CodeActionContext([]))
        return self.ask("textDocument/codeAction", params)

    def outline(self):
        return self.ask("textDocument/documentSymbol", types.DocumentSymbolParams(self.document))

    def at_cursor(self, request):
        params = getattr(types, f"{request[0].upper()}{request[1:]}Params")(
            self.document, self.cursor
        )
        return self.ask(f"textDocument/{request}", params)

    def hover(self):
        found = self.at_cursor("hover")
        return found and found.contents.value

    def completions(self):
        return {item.label: item for item in self.at_cursor("completion")}

    def rename(self, name):
        return self.ask("textDocument/rename", types.RenameParams(self.document, self.cursor, name))

    def formatting(self):
        params = types.DocumentFormattingParams(self.document, types.FormattingOptions(4, True))
        return self.ask("textDocument/formatting", params)
