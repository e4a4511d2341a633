"""Which tokenizer a `tokens` input gets: that of its weights, one from a file, or a new one.

A row of an embedding means one token, so trained weights are of no use with another tokenizer.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers.inputs import vocabulary_of
from dlfc.runtime.data.tokenizing.fitting import fitted
from dlfc.runtime.data.tokenizing.tokenizer import (
    FILE_NAME,
    FROM_FILE,
    KINDS,
    Tokenizer,
    read_tokenizer,
)


class TokenizerOptions(Protocol):
    """The part of `ReadOptions` that decides it."""

    @property
    def tokenizers(self) -> Sequence[Tokenizer]: ...

    @property
    def tokenizer(self) -> str | None: ...

    @property
    def new_tokenizer(self) -> bool: ...


def chosen_tokenizer(
    options: TokenizerOptions,
    layer: Layer,
    texts: Sequence[str],
    *,
    place: int = 0,
    unknown: bool = False,
    start_and_end: bool = False,
    characters_of: str = "",
) -> Tokenizer:
    """For the `tokens` input at this `place` among them. Only a new one looks at the `texts`."""
    choice = options.tokenizer
    if place < len(options.tokenizers):
        tokenizer = options.tokenizers[place]
        check_same(tokenizer, choice)
    elif choice is not None and choice not in KINDS:
        tokenizer = read_tokenizer(Path(choice))
    elif choice is None and not options.new_tokenizer:
        raise Error(
            "the weights have no tokenizer, so dlfc cannot tell which id stands for which text",
            help="give --weights that were trained on text, "
            f"or the tokenizer that belongs to these: --tokenizer {FILE_NAME}",
        )
    else:
        tokenizer = fitted(
            choice,
            texts,
            vocabulary_of(layer),
            unknown=unknown,
            start_and_end=start_and_end,
            characters_of=characters_of,
        )
    tokenizer.check_fits(layer)
    return _with_start(tokenizer) if start_and_end else tokenizer


def check_same(stored: Tokenizer, choice: str | None) -> None:
    if choice is None or (choice in KINDS and choice == stored.kind):
        return
    if choice in KINDS or read_tokenizer(Path(choice)).definition != stored.definition:
        known = "another tokenizer" if stored.kind == FROM_FILE else f"`{stored.kind}`"
        raise Error(
            f"the weights were trained with {known}, so they cannot take --tokenizer {choice}",
            help="leave it out; or, to learn other tokens, train with --reset on the embedding",
        )


def _with_start(tokenizer: Tokenizer) -> Tokenizer:
    """As in GPT-2, the token that ends one text can also start the next."""
    if not tokenizer.ends:
        raise Error(
            "a decoder needs a token that ends a text, but the tokenizer names none",
            help=f"put a config.json with `eos_token_id` beside the {FILE_NAME}",
        )
    return replace(tokenizer, start=tokenizer.ends[0]) if tokenizer.start is None else tokenizer
