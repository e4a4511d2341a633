"""From a graph to a schedule: which kernel runs when, on which thread, and in which bytes.

A graph says what to compute, and leaves open how. All shapes are known, so the compiler can decide
the rest once, and not at every call. Here the three values need only two buffers, since the input
is dead by the time that the last one is written:

>>> import dlfc
>>> from dlfc.compiler.schedule.plan import Target
>>> from dlfc.compiler.schedule.scheduler import schedule
>>> from dlfc.compiler.schedule.text import schedule_text
>>> net = dlfc.parse("network N { input vector(16); dense(16, bias=false) -> relu -> softmax }")
>>> print(schedule_text(schedule(net.program.graph, 4, Target(threads=1))))
# a batch of 4 on 1 thread
# 3 values of 768 B in all share 512 B
stage 1: 1 tile of 4 samples on 1 thread
  %0 = input() : N×16  # input
      memory: 256 B at 0 in the thread’s arena
  %1 = dense+relu(%0, @dense1.weight) : N×16  # dense1 + relu1
      kernel: gemm (the input is a matrix as it lies)
      memory: 256 B at 256 in the thread’s arena
  %2 = softmax(%1) {axis=0} : N×16  # softmax1
      memory: 256 B at 0 in the thread’s arena
  return output=%2

Begin with `plan.py`, which defines a schedule and its words, and then `scheduler.py`, which makes
one from these parts:

1. `workload.py` reduces each node to what matters for its speed, and `costs.py` estimates its time.
2. `choice.py` picks the cheapest kernel for a step, and cuts the step into pieces.
3. `packing.py` rearranges weights for their kernels, with the matrices of `winograd.py`.
4. `memory.py` gives each value its place.
"""
