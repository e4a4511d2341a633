"""The source printer: from a graph of imported steps to `.dl` text.

1. `lines.py` orders the steps into lines that read from top to bottom.
2. `repeats.py` turns the lines that repeat into blocks and loops.
3. `text.py` writes the text, with the labels that `labels.py` chooses.
"""
