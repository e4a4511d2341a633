"""All the steps of attention as one op, which the pass `fuse_attention` makes."""

from dlfc.compiler.base.notation import counted
from dlfc.compiler.ir import Layout, Op, TensorType
from dlfc.compiler.ir.facts import Caption, Fusion, Reads, Scheduling
from dlfc.compiler.ir.op import Types, require
from dlfc.compiler.ops.sequence import MaskedSoftmax, MatMul, MergeHeads, SplitHeads

QUERY_BLOCK = 64  # the queries whose scores the scheduled kernel holds at one time


class Attention(Op):
    """(q, k, v) or with the keys' mask last: softmax(Q·Kᵀ)·V for each head, on sequences.

    Each of the `kv_heads` heads of k and v is shared by neighbouring heads of q.
    """

    heads: int
    kv_heads: int
    softmax: MaskedSoftmax
    scheduling = Scheduling(Layout.PLAIN, Fusion.NEVER, bands=True, passes=5)

    @property
    def splits(self) -> tuple[SplitHeads, SplitHeads, SplitHeads]:
        """Those of q, k and v."""
        shared = SplitHeads(self.kv_heads, self.heads // self.kv_heads)
        return SplitHeads(self.heads), shared, shared

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        require(len(inputs) >= 3, "q, k and v")
        q, k, v = (split.infer([x]) for split, x in zip(self.splits, inputs, strict=False))
        weights = self.softmax.infer([MatMul(transpose_b=True).infer([q, k]), *inputs[3:]])
        return MergeHeads().infer([MatMul().infer([weights, v])])

    def macs(self, inputs: Types, output: TensorType) -> int:
        q, k = inputs[:2]
        return k.shape[0] * (q.size + output.size)

    def reads(self, x: TensorType) -> Reads:
        return None  # receptive fields are worked out before fusion

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        details = self.softmax.caption(inputs, output).details
        return Caption(details=(counted(self.heads, "head"), *details))
