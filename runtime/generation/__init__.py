"""Generation: a language model scores every possible next token, one is drawn, and it runs again.

>>> import dlfc, numpy as np
>>> counter = dlfc.parse("network Counter { input tokens(4, 3); embedding(3) }")
>>> model = counter.compile({"embedding1.weight": np.roll(np.eye(3), 1, axis=1)})
>>> model.generate([0], tokens=5, temperature=0)  # row i scores token i + 1 highest
[1, 2, 0, 1, 2]

Read `language_model` for the loop, and `sampling` for the draw. `cache` gets the scores from the
graph of the pass `decode`. `prompts` turns what a caller gives into ids.
"""
