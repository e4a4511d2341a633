"""Reading the numbers back out of an explorer page's data, as its scripts do."""

from base64 import b64decode

import numpy as np

# A byte holds round(255·√(w/largest)), so w is off by at most 1/255 of its row's largest.
BYTE_ERROR = 1 / 255 + 1e-5


def floats(text):
    return np.frombuffer(b64decode(text), "<f4")


def attention_of(data):
    """For each layer, heads × the queries that are kept × keys."""
    found = []
    for layer in data["attention"]["layers"]:
        shape = (layer["heads"], len(layer["rows"]), -1)
        levels = np.frombuffer(b64decode(layer["cells"]), np.uint8).reshape(shape)
        found.append(floats(layer["largest"]).reshape(shape) * (levels / 255) ** 2)
    return found


def history_of(cell):
    return {name: floats(text).reshape(-1, cell["units"]) for name, text in cell["values"].items()}


def check_guesses(guesses, logits, temperatures=(1,)):
    """Each place has the best tokens, with their probabilities among all the tokens."""
    logits = np.asarray(logits, np.float64)
    assert len(guesses) == len(logits)
    for guess, row in zip(guesses, logits, strict=True):
        best = np.sort(row)[::-1][: len(guess["ids"])]
        np.testing.assert_allclose(row[guess["ids"]], best, atol=1e-3)  # ties may swap
        for temperature, total in zip(temperatures, guess["sums"], strict=True):
            odds = np.exp((row - row.max()) / temperature)
            found = np.exp(np.array(guess["scores"]) / temperature) / total
            np.testing.assert_allclose(found, (odds / odds.sum())[guess["ids"]], atol=5e-4)
