"""Translating a file that works on sequences.

Such a file moves its batch axis about, folds heads into it, and computes masks and positions from
the length. So its nodes are not matched against patterns. They are followed by what they mean:

- `views.py` records which axes of a tensor hold the batch, the steps and the features. A reshape
  or a transpose then changes only that record, and `features.py` writes the few layers that remain.
- Whatever does not depend on the samples' values is evaluated on numbers, in two *trials* with
  different batch sizes and lengths. A mask input is all ones there, as it is for a sample alone,
  so a file's handling of padding folds away. `inputs.py` chooses the trials.
- The rules then ask what those numbers are: a causal mask (`attention.py`), or the rows of a table
  or the cosines of a rotation (`positions.py`, `rotary.py`). They must be so in both trials.

`translation.py` goes through the nodes. One that does not treat its operand as a sequence gets it
as a plain tensor, by a layer that needs the whole length, and goes to the rules of `operators/`.
"""
