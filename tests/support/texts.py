"""Small networks and tables for the tests of texts."""

import csv

CLASSIFIER = (
    "network N { input tokens(40, 300); embedding(8); global_avgpool; dense(2) -> softmax }"
)
PAIRS = """network N {
    x: input tokens(32, 64)
    y: input tokens(4, 32)
    x -> embedding(8) -> memory: positions(learned)
    y -> embedding(8) -> positions(learned) -> attention(2, causal=true)
    add(identity, attention(2, over=memory)) -> dense(32)
}"""
TIED = """network N {
    x: input tokens(16, 32)
    y: input tokens(4, 32)
    x -> table: embedding(8) -> memory: positions(sinusoidal)
    y -> reuse(table) -> positions(sinusoidal) -> attention(2, over=memory) -> unembed(table)
}"""
SAMPLES = [
    (f"{opening} {thing} was {word}", label)
    for opening in ("Well, the", "The", "Our", "That café's", "Oh; my")
    for thing in ("soup", "tea", "cake", "bread", "pie", "rice")
    for word, label in (("good", "yes"), ("awful", "no"))
]


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path
