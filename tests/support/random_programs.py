"""Seeded random networks: branches, shared weights, odd sizes, every padding, negative scales."""

import random

import dlfc

ACTIVATIONS = [
    *["relu"] * 5,
    *("relu6", "leaky_relu(0.2)", "leaky_relu(-0.5)", "leaky_relu(2)", "elu", "elu(-0.5)"),
    *("sigmoid", "tanh", "gelu", "silu", "hardsigmoid", "hardswish"),
    *("prelu", "prelu(shared=true)", "softplus", "clip(-1, 0.5)", "tanh -> exp"),
]
LARGEST_VALUE = 60_000


def random_source(seed):
    """Grown a statement at a time; one that the compiler refuses is left out."""
    return _Grower(random.Random(seed)).grow()


class _Grower:
    def __init__(self, generator):
        self.random, self.pick = generator, generator.choice
        self.lines, self.labels, self.shape = [], [], ()

    def source(self, *more):
        return "network Random {\n" + "\n".join([*self.lines, *more]) + "\n}"

    def grow(self):
        size = self.random.randint
        channels = self.pick([1, 2, 3, 4, 8, 16, 24, 64])
        self.attempt(
            self.pick(
                [
                    *[f"input tensor({channels}, {size(4, 23)}, {size(4, 23)})"] * 5,
                    f"input tensor({channels}, {size(5, 60)})",
                    f"input vector({self.pick([1, 7, 64, 1152])})",
                ]
            )
        )
        for _ in range(size(3, 12)):
            self.attempt(self.statement())
        extra = self.pick(self.labels)
        if self.random.random() < 0.3 and extra != self.labels[-1]:
            self.lines.append(f"output {self.labels[-1]}, {extra}")
        return self.source()

    def attempt(self, statement):
        label = f"s{len(self.lines)}"
        line = f"{label}: {{ {statement} }}" if self.lines else f"{label}: {statement}"
        try:
            program = dlfc.parse(self.source(line)).program
        except dlfc.Error:
            return
        if max(layer.result.type.size for layer in program.layers.values()) <= LARGEST_VALUE:
            self.lines.append(line)
            self.labels.append(label)
            self.shape = program.outputs["output"].shape

    def statement(self):
        channels, earlier = self.shape[0], self.pick(self.labels)
        keeping = f"conv({channels}, 3, padding=same)" if self.shape[1:] else f"dense({channels})"
        gate = f"global_avgpool(keep=true) -> conv({channels}, 1) -> sigmoid"
        return self.pick(
            [
                *[lambda: f"{self.weighted()}{self.followers()}"] * 8,
                *[self.pool] * 2,
                *[self.mover] * 3,
                lambda: f"{self.scaling()} -> {self.scaling()} -> {self.weighted()}",
                lambda: f"{self.scaling()} -> flatten -> dense({self.width()})",
                lambda: f"flatten -> dense({self.width()}){self.followers()}",
                lambda: f"pad({self.padding(2)}) -> {self.pick([self.weighted, self.pool])()}",
                lambda: f"add({keeping} -> batchnorm, identity) -> {self.pick(ACTIVATIONS)}",
                lambda: f"add(tanh, tanh, {keeping})",
                lambda: f"mul({gate}, identity)",
                lambda: f"{self.pick(['add', 'mul', 'concat'])}(tanh, {earlier})",
                lambda: f"concat(identity, {keeping} -> relu, {self.pick(ACTIVATIONS)})",
                lambda: f"first: {{ {keeping} -> batchnorm }}; tanh -> reuse(first)",
                lambda: f"reuse({earlier})",
                lambda: f"{keeping}; input -> {self.pick(ACTIVATIONS)}",
                lambda: self.pick(["batchnorm", "layernorm", "dropout", "identity"]),
                lambda: self.pick(
                    ["groupnorm(1)", "groupnorm(2)", "lrn(3, alpha=2)", "part(1, 2)"]
                ),
                self.stored_scaling,
                self.bare_norm,
                lambda: f"{self.pick(['softmax', 'log_softmax'])}(axis={self.pick([0, 0, 1, 2])})",
            ]
        )()

    def followers(self):
        others = ["groupnorm(2)", "lrn(5, alpha=2)", self.bare_norm(), "scale", "scale -> shift"]
        norm = self.pick([*["batchnorm"] * 7, *others])
        options = [norm, self.scaling(), self.pick(ACTIVATIONS), self.pool("maxpool")]
        chances = [0.5, 0.15, 0.7, 0.3 * bool(self.shape[1:])]
        chosen = (o for o, p in zip(options, chances, strict=True) if self.random.random() < p)
        return "".join(f" -> {each}" for each in chosen)

    def bare_norm(self):
        opening = self.pick(["batchnorm(", "layernorm(", "groupnorm(1, ", "groupnorm(2, "])
        return f"{opening}affine=false)"

    def stored_scaling(self):
        shape = self.pick(["channels", 1, [self.pick([1, size]) for size in self.shape]])
        learned = self.pick(["true", "true", "false"])
        return f"{self.pick(['scale', 'shift'])}(shape={shape}, learned={learned})"

    def width(self):
        return self.pick([2, 3, 5, 8, 12, 16, 32, 48, 128])

    def per_axis(self, *choices):
        if self.random.random() < 0.7:
            return self.pick(choices)
        return [self.pick(choices) for _ in self.shape[1:]]

    def padding(self, most):
        pairs = [[self.random.randint(0, most) for _ in "ab"] for _ in self.shape[1:]]
        return self.pick([0, 1, self.per_axis(*range(most + 1)), pairs])

    def weighted(self):
        bias = self.pick(["true", "false"])
        if len(self.shape) == 1 or (len(self.shape) == 2 and self.random.random() < 0.2):
            return f"dense({self.width()}, bias={bias})"
        channels = self.shape[0]
        filters, groups = self.pick(
            [*[(self.width(), 1)] * 6, (channels, channels), (2 * channels, channels), (8, 2)]
        )
        padding = self.pick(["same", "same", "valid", self.padding(3)])
        common = (
            f"{filters}, {self.per_axis(1, 2, 3, 3, 3, 4, 5)}, padding={padding}, groups={groups}, "
            f"stride={self.per_axis(1, 1, 1, 1, 2, 3)}, dilation={self.per_axis(*[1] * 7, 2)}, "
            f"bias={bias}"
        )
        return self.pick(
            [
                *[f"conv({common})"] * 6,
                f"conv({filters}, 1, groups={groups}, bias={bias})",
                f"conv_transpose({common}, output_padding={self.per_axis(0, 0, 1)})",
                f"conv_transpose({filters}, 2, stride=2, groups={groups})",
            ]
        )

    def pool(self, kind=None):
        kind = kind or self.pick(["maxpool", "avgpool"])
        counting = self.pick(["", ", count_padding=true", ", count_padding=false"])
        return (
            f"{kind}({self.per_axis(2, 2, 3)}, {self.per_axis(1, 2, 2, 3)}, "
            f"padding={self.pick([0, 'same', self.padding(1)])}, "
            f"dilation={self.per_axis(1, 1, 1, 1, 2)}, "
            f"ceil={self.pick(['true', 'false'])}{counting * (kind == 'avgpool')})"
        )

    def scaling(self):
        def numbers(*choices):
            each = [self.pick(choices) for _ in range(self.shape[0])]
            return self.pick([each, each[0]]) if len(each) <= 24 else each[0]

        scales, shifts = numbers(0.5, -0.7, 2, 1), numbers(0, 0.3, -1)
        return self.pick([f"rescale({scales}, offset={shifts})", f"normalize({shifts}, {scales})"])

    def mover(self):
        axes = self.random.sample(range(len(self.shape)), len(self.shape))
        return self.pick(
            [
                f"permute({', '.join(map(str, axes))})",
                f"reshape({self.pick(['2, -1', '-1, 2, 2', '4, 2, -1', f'{self.shape[0]}, -1'])})",
                f"pad({self.padding(2)})",
                f"pad({self.padding(2)}, mode={self.pick(['reflect', 'edge'])})",
                f"conv({self.pick([4, 8, 12])}, 1) -> pixel_shuffle(2)",
                f"crop({self.per_axis(2, 3, 5)})",
                f"upsample({self.per_axis(1, 2, 3)}, mode={self.pick(['nearest', 'bilinear'])})",
                f"global_{self.pick(['avg', 'max'])}pool(keep={self.pick(['true', 'false'])})",
            ]
        )
