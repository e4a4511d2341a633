"""Run the steps of attention as one op, which never holds the scores of all the queries at once.

before:  s = mat_mul(split_heads(q), split_heads(k)ᵀ);  w = masked_softmax(s);
         y = merge_heads(mat_mul(w, split_heads(v)))
after:   y = attention(q, k, v)

Each head has T×T scores, which soon outgrow the cache, and then the memory. But a query needs only
its own row of them, so the kernel can take a few queries from start to end, and then the next few.
"""

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Attention, MaskedSoftmax, MatMul, MergeHeads, SplitHeads
from dlfc.compiler.passes.rewriter import Rewriter


def fuse_attention(rewriter: Rewriter) -> Graph:
    return rewriter.run(lambda node: _fuse(rewriter, node) if node.op == MergeHeads() else None)


def _fuse(rewriter: Rewriter, merge: Node) -> Node | None:
    (mixed,) = merge.inputs
    if mixed.op != MatMul():
        return None
    weights, values = mixed.inputs
    if not isinstance(weights.op, MaskedSoftmax):
        return None
    scores, *mask = weights.inputs
    if scores.op != MatMul(transpose_b=True) or not isinstance(values.op, SplitHeads):
        return None
    splits = (*scores.inputs, values)
    fused = Attention(scores.shape[0], values.op.heads, weights.op)
    if tuple(split.op for split in splits) != fused.splits:
        return None

    inner = {"scores": scores, "weights": weights, "heads": mixed}
    for name, node in inner.items():
        if not rewriter.graph.only_user(node):
            rewriter.refused(f"its {name} have another user, so they must all be kept")
            return None
    rewriter.absorb([*inner.values(), merge])
    rewriter.did("the scores, their softmax and the weighted mean run as one, in blocks of queries")
    sources = [*(split.inputs[0] for split in splits), *mask]
    return rewriter.emit(fused, *(rewriter[source] for source in sources))
