"""The gradient rule of each op."""

from collections.abc import Sequence

from dlfc.compiler.autodiff.terms import Term
from dlfc.compiler.ir.op import OpTable

Shares = Sequence[Term | None]  # one for each input; None where nothing flows back

RULES: OpTable[Shares] = OpTable("gradient rule")
rule = RULES.register
