"""A long text is cut in pieces, held as small ids, and made into windows only on demand."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from tokenizers import Tokenizer as Library
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

from dlfc.runtime.data.passages import Passage, Window
from dlfc.runtime.data.tokenizing import long_texts
from dlfc.runtime.data.tokenizing.fitting import fitted, fitting_sample
from dlfc.runtime.data.tokenizing.long_texts import ids_of_parts
from dlfc.runtime.data.tokenizing.tokenizer import Tokenizer, composed

PARTS = [
    "the",
    " ",
    " ",
    "cat",
    "'s",
    "\n",
    "\n\n",
    "日本",
    "🙂",
    "É",
    "e\u0301",
    "12",
    "?!",
    "   ",
]
RUNS = ["a" * 301, " " * 150]  # longer than the margin


def random_text(seed):
    random = np.random.default_rng(seed)
    chosen = random.choice(PARTS + RUNS * (seed % 2), 400).tolist()
    return "".join(chosen) + " "


def foreign(kind, text):
    """In the manner of Llama, which marks the start of a text, and of GPT-2 and BERT."""
    built = Library(models.WordPiece(unk_token="?") if kind == "bert" else models.BPE())
    if kind == "llama":
        marks = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        built.normalizer = normalizers.Sequence(marks)
    elif kind == "gpt2":
        built.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
        built.post_processor = processors.ByteLevel(trim_offsets=True)
    else:
        built.normalizer = normalizers.BertNormalizer()
        built.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer if kind == "bert" else trainers.BpeTrainer
    built.train_from_iterator([text, "?"], trainer(vocab_size=60, show_progress=False))
    return Tokenizer(built.to_str())


@pytest.mark.parametrize("kind", ["chars", "words", "bpe", "llama", "gpt2", "bert"])
@pytest.mark.parametrize("seed", range(6))
def test_pieces_give_the_ids_of_the_whole(monkeypatch, kind, seed):
    for name, value in {"MARGIN": 32, "MARGINS_IN_A_PIECE": 3, "AT_ONCE": 500}.items():
        monkeypatch.setattr(long_texts, name, value)
    text = composed(random_text(seed)) if kind == "chars" else random_text(seed)
    own = kind in ("chars", "words", "bpe")
    tokenizer = fitted(kind, [text], 300) if own else foreign(kind, text)
    parts = ids_of_parts(tokenizer, text, (333, 333, 500))
    assert np.concatenate(parts).tolist() == tokenizer.library.encode(text).ids
    assert parts[0].dtype == (np.uint16 if tokenizer.size > 256 else np.uint8)
    assert len(parts[1]) == 0


def test_a_tokenizer_is_fitted_to_all_of_the_training_text_and_no_more():
    text = "one two three " * 2000
    pieces = fitting_sample(text, 20_001)
    assert "".join(pieces) == text[:20_001]
    assert all(piece.startswith(" ") for piece in pieces[1:])


def test_each_token_is_scored_once():
    for size, length, each_step, shorter in product(range(14), (1, 2, 5), *[(True, False)] * 2):
        passage = Passage(np.arange(size), Window("x", length, each_step, shorter))
        scored, count = [], 0
        for windows, skipped in passage.scored():
            inputs = windows.arrays()["x"]
            assert shorter or inputs.shape[1] == length
            assert np.array_equal(windows.targets, (inputs if each_step else inputs[:, -1]) + 1)
            scored += windows.targets.ravel()[skipped:].tolist()
            count += len(windows)
        first = 1 if each_step and (shorter or size > length) else length
        assert scored == list(range(first, size))
        assert (passage.answers, len(passage)) == (len(scored), count)


def test_windows_start_at_every_offset_and_end_inside_their_split():
    passage = Passage(np.arange(100)[20:40], Window("x", 4, True, True))
    windows = passage.drawn(500, np.random.default_rng(0))
    assert set(windows.arrays()["x"][:, 0]) == set(range(20, 36))


def test_the_windows_of_a_large_text_take_no_memory_beforehand():
    passage = Passage(np.zeros(10**8, np.uint8), Window("x", 8, False, False))
    tracemalloc.start()
    passage.sample(), passage.drawn(64, np.random.default_rng(0)), next(passage.scored())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
