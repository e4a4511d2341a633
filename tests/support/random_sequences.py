"""Seeded random networks on sequences, and samples of mixed lengths for them."""

import random

import numpy as np

import dlfc

VOCABULARY = 11
ACTIVATIONS = ["relu", "tanh", "sigmoid", "silu", "gelu", "gelu(approximate=true)", "prelu"]


def random_sequence_source(seed):
    """Grown a statement at a time; one that the compiler refuses is left out."""
    return _Grower(random.Random(seed)).grow()


def random_samples(program, count, seed):
    """By input. Where lengths may vary, one sample has the full length and another has 1 token."""
    generator, samples = np.random.default_rng(seed), {}
    for name, layer in program.inputs.items():
        if layer.kind != "tokens":
            samples[name] = generator.normal(size=(count, *layer.shape)).astype(np.float32)
            continue
        (most,), vocabulary = layer.shape, layer.arguments["vocabulary"]
        lengths = [most] * count
        if name in program.variable_inputs:
            lengths = [most, 1, *generator.integers(1, most + 1, count)][:count]
            generator.shuffle(lengths)
        samples[name] = [generator.integers(0, vocabulary, n).tolist() for n in lengths]
    return samples


def as_onnx_inputs(program, samples, seed=0):
    """What an export takes: tokens with arbitrary ones as their padding, and each one's mask."""
    generator, inputs = np.random.default_rng(seed), {}
    for name, layer in program.inputs.items():
        if layer.kind != "tokens":
            inputs[name] = samples[name]
            continue
        lengths = np.array([len(sample) for sample in samples[name]])
        is_real = np.arange(lengths.max()) < lengths[:, np.newaxis]
        inputs[name] = generator.integers(0, layer.arguments["vocabulary"], is_real.shape)
        inputs[name][is_real] = np.concatenate(samples[name])
        inputs[f"{name}_mask"] = is_real.astype(np.int64)
    return inputs


class _Grower:
    def __init__(self, generator):
        self.random, self.pick = generator, generator.choice
        self.lines, self.labels = [], []
        self.width, self.is_fixed = self.pick([4, 6, 8]), generator.random() < 0.2
        self.memory = None  # the label of a sequence from another input

    def source(self, *more):
        return "network Random {\n" + "\n".join([*self.lines, *more]) + "\n}"

    def grow(self):
        length = self.random.randint(5, 20)
        if self.is_fixed and self.random.random() < 0.5:
            self.lines.append(f"x: input sequence({length}, {self.width})")
        else:
            self.lines.append(f"x: input tokens({length}, {VOCABULARY})")
            self.lines.append(f"words: embedding({self.width})")
            if self.random.random() < 0.3:
                self.second_input()
        for _ in range(self.random.randint(2, 5)):
            self.attempt(self.statement())
        self.attempt(self.head())
        if self.labels[1:] and self.random.random() < 0.25:
            self.lines.append(f"output {self.labels[-1]}, {self.pick(self.labels[:-1])}")
        return self.source()

    def second_input(self):
        self.attempt(self.pick([self.cell, self.attention, self.positions])())
        self.memory = self.labels.pop() if self.labels else "words"
        self.lines.append(f"y: input tokens({self.random.randint(3, 12)}, {VOCABULARY})")
        self.attempt(self.pick(["reuse(words)", "embedding(8)"]))
        self.attempt(f"attention(2, head_size=3, over={self.memory})")

    def attempt(self, statement):
        label = f"s{len(self.lines)}"
        line = f"{label}: {{ {statement} }}"
        try:
            program = dlfc.parse(self.source(line)).program
        except dlfc.Error:
            return
        self.lines.append(line)
        self.labels.append(label)
        self.width = program.outputs["output"].shape[-1]

    def flag(self):
        return self.pick(["true", "false"])

    def statement(self):
        earlier = self.pick(self.labels or ["identity"])
        whole_length = [self.resizing] * 6 if self.is_fixed else []
        return self.pick(
            [
                *[self.attention, self.cell, self.window] * 3,
                *[self.attend, self.positions, self.norm, self.step_by_step],
                *whole_length,
                lambda: f"add(identity, {self.norm()} -> {self.attention()})",
                lambda: f"mul(identity, dense(1, bias=false) -> {self.over_time()})",
                lambda: f"mul({self.global_pool()}(keep=true) -> sigmoid, identity)",
                lambda: f"{self.pick(['add', 'mul', 'concat'])}(tanh, {earlier})",
                lambda: f"once: {{ {self.attention()} }}; tanh -> reuse(once)",
                lambda: f"once: gru({self.width}); reuse(once)",
            ]
        )()

    def attention(self):
        heads, kv_heads = self.pick([(1, 1), (2, 2), (2, 1), (4, 2), (3, 1)])
        options = [
            f"causal={self.flag()}",
            f"causal={(causal := self.flag())}, rotary_base=100"
            + ", window=3" * (causal == "true"),
            *([f"over={self.memory}"] * 2 if self.memory else []),
        ]
        return (
            f"attention({heads}, head_size={self.pick([2, 4])}, kv_heads={kv_heads}, "
            f"bias={self.flag()}, {self.pick(options)})"
        )

    def attend(self):
        return f"attend(dense(8), dense(4), dense(6) -> tanh, heads=4, causal={self.flag()})"

    def cell(self, final="false"):
        return (
            f"{self.pick(['rnn', 'gru', 'lstm'])}({self.pick([2, 3, 4])}, "
            f"layers={self.pick([1, 1, 2])}, bidirectional={self.flag()}, final={final})"
        )

    def window(self):
        size, padding = self.random.randint(1, 4), self.pick(["same", "causal"])
        return self.pick(
            [
                f"conv({self.pick([4, 6])}, {size}, padding={padding}) -> {self.pick(ACTIVATIONS)}",
                f"conv(4, {size}, padding={padding}, dilation=2, groups={self.pick([1, 2])})",
                f"conv_transpose(4, {size}, padding=same)",
                f"maxpool({size}, 1, padding={padding})",
                f"avgpool({size}, 1, padding={padding})",
                f"avgpool({size}, 1, padding={padding}, count_padding={self.flag()})",
            ]
        )

    def resizing(self):
        return self.pick(
            [
                *("conv(4, 2)", "conv(6, 3, stride=2, padding=same) -> batchnorm", "batchnorm"),
                *(
                    "pad(1, mode=reflect) -> maxpool(2)",
                    "avgpool(2) -> pad(2, mode=edge)",
                    "pad(1) -> pad(2, mode=reflect)",
                    "crop(3)",
                    "upsample(2) -> pad(1, mode=edge)",
                    "class_token",
                ),
                "permute(1, 0) -> conv(4, 2) -> as_sequence",
            ]
        )

    def positions(self):
        rotary = f"rotary({self.pick([2, self.width])}, base=50, interleaved={self.flag()})"
        return self.pick(["positions(learned)", "positions(sinusoidal)", rotary])

    def norm(self):
        # A large eps, since a norm of few features magnifies rounding where they are nearly equal.
        kind = self.pick(["rmsnorm(", f"layernorm(bias={self.flag()}, ", "groupnorm(2, "])
        return f"{kind}eps=0.01)"

    def step_by_step(self):
        scales = [self.pick([-1, 0.5, 2]) for _ in range(self.width)]
        dense = f"dense({self.pick([4, 6, 8])}) -> {self.pick(ACTIVATIONS)}"
        return self.pick(
            [
                dense,
                dense,
                "part(1, 2)",
                "softmax",
                "tanh -> exp -> scale -> shift -> dropout",
                f"rescale({scales})",
            ]
        )

    def over_time(self):
        return f"{self.pick(['softmax', 'softmax', 'log_softmax'])}(axis=0)"

    def global_pool(self):
        return self.pick(["global_avgpool", "global_maxpool"])

    def head(self):
        vectors = [self.global_pool(), "take(first)", "take(last)", self.cell(final="true")]
        if self.is_fixed:
            vectors.append("flatten")
        tied = [f"dense({self.table_width()}) -> unembed(words)"] * 2 if self.table_width() else []
        scores = self.pick([*(f"{each} -> dense(3)" for each in vectors), "dense(3)", *tied])
        return scores + self.pick(["", "", " -> softmax", " -> log_softmax"])

    def table_width(self):
        table = dlfc.parse(self.source()).program.layers.get("words")
        return table.shape[1] if table else None
