"""What an editor needs to know of a program, even of one that is half typed.

The compiler stops at errors and keeps only the result. `analyze` runs the same stages, but goes on
after a syntax error, and keeps what it learns on the way:

>>> analysis = analyze("net.dl", "network N { input vector(4); dense(3); dense(")
>>> [diagnostic.message for diagnostic in analysis.diagnostics]
['this `(` is never closed']
>>> [(run.shape, run.params) for run in analysis.runs]
[((4,), 0), ((3,), 15), (None, 0)]

`runs.py` records what each step did, `symbols.py` links each name to its definition, `cursor.py`
says what may be typed at a place, and `renaming.py` renames safely.
"""

from dlfc.compiler.frontend.editing.analysis import Analysis, analyze

__all__ = ["Analysis", "analyze"]
