"""The kernel of each op. A kernel takes the op and its inputs; axis 0 of the first is the batch."""

from dlfc.compiler.ir.op import OpTable
from dlfc.runtime.backends.arrays import Array

KERNELS: OpTable[Array] = OpTable("plain kernel")
kernel = KERNELS.register
