"""Write each batch norm that could not be folded as a multiplication and an addition.

before:  y = batch_norm(x, γ, β, μ, σ²)
after:   a = x · s;  y = a + (β − μ·s)      where s = γ / √(σ² + ε)

The square root is then taken once for each channel, and both steps can be fused.
"""

from dlfc.compiler.ir import Graph, Node, along_channels
from dlfc.compiler.ops import Add, BatchNorm, Mul, TrainingBatchNorm
from dlfc.compiler.passes import weight_algebra as algebra
from dlfc.compiler.passes.rewriter import Rewriter


def split_batchnorm(rewriter: Rewriter) -> Graph:
    def rule(node: Node) -> Node | None:
        if isinstance(node.op, BatchNorm):
            x, gamma, beta, mean, variance = rewriter.inputs_of(node)
            scale = algebra.batchnorm_scale(rewriter, node.op.eps, gamma, variance)
            shift = algebra.batchnorm_shift(rewriter, None, mean, scale, beta)
        elif isinstance(node.op, TrainingBatchNorm):  # whose x has been centred already
            _, x, gamma, shift, variance = rewriter.inputs_of(node)
            scale = algebra.batchnorm_scale(rewriter, node.op.eps, gamma, variance)
        else:
            return None
        column = along_channels(x.shape[0], x.type.rank)
        rewriter.did("its statistics are the same for every sample", "y = x·s + (β − μ·s)")
        scaled = rewriter.emit(Mul(), x, algebra.reshaped(rewriter, scale, column))
        return rewriter.emit(Add(), scaled, algebra.reshaped(rewriter, shift, column))

    return rewriter.run(rule)
