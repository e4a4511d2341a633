"""What a language model expects after a text."""

from collections.abc import Iterator

import numpy as np

from dlfc.compiler.autodiff.objective import last_computing_layer
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.tokenizing.tokenizer import Tokenizer
from dlfc.viz.reports.columns import lined_up


def next_token_lines(
    program: Program, tokenizer: Tokenizer, ids: np.ndarray, scores: np.ndarray, top: int
) -> Iterator[str]:
    """The `top` likeliest. `scores` are the output for the text `ids`, or its last step's."""
    last = scores.reshape(-1, scores.shape[-1])[-1, : tokenizer.size].astype(float)
    # p = eᶻ/Σeᶻ over the tokenizer's own ids, since no other is ever generated.
    weights = last if last_computing_layer(program).kind == "softmax" else np.exp(last - last.max())
    probabilities = weights / weights.sum()
    best = np.argsort(-probabilities, kind="stable")[:top].tolist()
    rows = [["", f"{probabilities[each]:.4f}", _spelling(tokenizer, ids, each)] for each in best]
    yield from lined_up(rows, "<><")


def _spelling(tokenizer: Tokenizer, before: np.ndarray, token: int) -> str:
    """Between quotation marks, which show its spaces. A part of a character has only its id."""
    text = "".join(tokenizer.stream([token], after=before[-8:].tolist()))
    return repr(text) if text else f"token {token}"
