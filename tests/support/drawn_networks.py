"""Networks for the tests of diagrams: the examples, and shapes that no example has."""

import random
from functools import cache
from importlib.resources import files

from dlfc.compiler.frontend import compile_text

EXAMPLES = {
    path.name.removesuffix(".dl"): path.read_text(encoding="utf-8")
    for path in sorted(files("dlfc.examples").iterdir(), key=lambda path: path.name)
    if path.name.endswith(".dl")
}

OTHERS = {
    "densenet100": """
        block Dense(growth) {
            concat(input, batchnorm -> relu -> conv(4 * growth, 1, bias=false)
                -> batchnorm -> relu -> conv(growth, 3, padding=1, bias=false))
        }
        block Transition { batchnorm -> relu -> conv(channels // 2, 1, bias=false) -> avgpool(2) }
        network DenseNet100 {
            input image(32, 32, rgb)
            conv(24, 3, padding=1, bias=false)
            block1: repeat 16 { Dense(12) }; Transition
            block2: repeat 16 { Dense(12) }; Transition
            block3: repeat 16 { Dense(12) }
            batchnorm -> relu -> global_avgpool -> dense(10) -> softmax
        }""",
    "every_pair": "network EveryPair { x0: input tensor(8, 8, 8)\n x1: conv(4, 1)\n"
    + "".join(
        f"concat({', '.join(f'x{j}' for j in range(i))}) -> x{i}: conv(4, 1)\n" for i in range(2, 7)
    )
    + "}",
    "gated_signal": """
        network Gated {
            input tensor(2, 4000)
            start: conv(32, 9, padding=same)
            for d in [1, 2, 4, 8, 16, 32] {
                add(input, mul(conv(32, 3, dilation=d, padding=same) -> tanh,
                               conv(32, 3, dilation=d, padding=same) -> sigmoid))
            }
            add(identity, start) -> maxpool(4) -> global_avgpool -> dense(5)
        }""",
    "residual_mlp": """
        network ResidualMLP {
            input vector(12)
            dense(32) -> relu
            repeat 2 { add(input, dense(64) -> gelu -> dense(32)) -> layernorm }
            dense(3)
        }""",
    "two_heads": """
        network TwoHeads {
            input image(16, 16, rgb)
            conv(8, 3) -> features: global_avgpool
            features -> box: dense(4)
            features -> dense(9) -> label: softmax
            output box, label
        }""",
    "long_skip": "network LongSkip { first: input vector(8)\n"
    + "".join(f"dense({9 + i}) -> relu\n" for i in range(24))
    + "concat(first, identity) }",
    "only_an_input": "network Nothing { input image(4, 4, 1) }",
    "no_weights": "network Pools { input image(8, 8, 1); maxpool(2); relu; flatten }",
    "dead_layers": """
        block Wasteful { kept: dense(4); dense(5) -> dense(6); kept -> relu }
        network Dead { input vector(4); repeat 2 { Wasteful }; end: dense(2); dense(7); output end }
        """,
}


@cache
def program(name):
    return compile_text((EXAMPLES | OTHERS)[name])


def tangle(seed):
    """Layers, merges and groups that read whichever earlier results they like."""
    chance = random.Random(seed)
    inputs = chance.randint(1, 3)
    lines = [f"v{index}: input tensor(4, 6, 6)" for index in range(inputs)]
    steps = ["conv(4, 1)", "conv(4, 3, padding=1)", "relu", "batchnorm", "maxpool(1)"]
    steps += ["{ add(input, conv(4, 1)) -> tanh }", "repeat 3 { conv(4, 1); maxpool(1) }"]
    for index in range(inputs, inputs + chance.randint(2, 22)):
        recent = range(max(0, index - chance.choice([1, 2, 4, 30])), index)
        if index < 2 * inputs:  # every input has to be used
            recent = range(index - inputs, index - inputs + 1)
        if len(recent) > 1 and chance.random() < 0.5:
            operands = chance.sample(recent, min(len(recent), chance.randint(2, 3)))
            lines.append(f"v{index}: add({', '.join(f'v{each}' for each in operands)})")
        else:
            lines.append(f"v{chance.choice(recent)} -> v{index}: {chance.choice(steps)}")
    lines.append(f"last: add(identity, {', '.join(f'v{each}' for each in range(inputs))})")
    return "network Tangle {\n" + "\n".join(lines) + "\n}"
