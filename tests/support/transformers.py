"""Random transformers, each of which can be written with blocks and loops or completely flat."""

import random
from dataclasses import dataclass
from itertools import count

WIDTH = 16


@dataclass(frozen=True)
class Design:
    encoders: int
    decoders: int
    pre_norm: bool
    gated: bool
    dropout: bool
    embedding_norm: bool
    tied: bool

    @staticmethod
    def random(seed):
        chance = random.Random(seed)
        depths = chance.choice([(3, 0), (0, 4), (2, 3), (4, 2), (1, 1), (2, 1)])
        return Design(*depths, *(chance.random() < 0.5 for _ in range(5)))

    def with_blocks(self):
        def residual(branch):
            if self.pre_norm:
                return f"add(identity, layernorm -> {branch}{self._dropout})"
            return f"add(identity, {branch}{self._dropout}) -> layernorm"

        hidden = "dense(40) -> gelu"
        hidden = f"mul({hidden}, dense(40))" if self.gated else hidden
        feed = residual(f"{hidden} -> dense({WIDTH})")
        cross = residual("attention(2, over=memory)") if self.encoders else ""
        memory = "(memory)" if self.encoders else ""
        blocks = f"block Encoder {{ {residual('attention(2)')}\n{feed} }}\n"
        blocks += f"block Decoder{memory} {{ {residual('attention(2, causal=true)')}\n"
        blocks += f"{cross}\n{feed} }}\n"
        return blocks + self._network(
            f"repeat {self.encoders} {{ Encoder }}", f"repeat {self.decoders} {{ Decoder{memory} }}"
        )

    def flat(self):
        """A line for each layer, with attention by hand and the operands of each sum swapped."""
        numbers = count()

        def residual(branch):
            n = next(numbers)
            lines = [f"x{n}: identity", f"y{n}: {'layernorm' if self.pre_norm else 'identity'}"]
            lines += [branch(f"y{n}", n) + self._dropout, f"add(identity, x{n})"]
            return "\n".join(lines if self.pre_norm else [*lines, "layernorm"])

        def attention(memory=None, causal="false"):
            return lambda x, n: (
                f"{memory or x} -> v{n}: dense({WIDTH}); {memory or x} -> k{n}: dense({WIDTH})\n"
                f"attend({x} -> dense({WIDTH}), k{n}, v{n}, heads=2, causal={causal})\n"
                f"dense({WIDTH})"
            )

        def feed(x, n):
            gated = f"g{n}: dense(40); {x} -> u{n}: dense(40); mul(g{n} -> gelu, u{n})"
            return f"{gated if self.gated else 'dense(40); gelu'}; dense({WIDTH})"

        decoder = [attention(causal="true"), *[attention("memory")] * bool(self.encoders), feed]
        return self._network(
            "\n".join(map(residual, [attention(), feed] * self.encoders)),
            "\n".join(map(residual, decoder * self.decoders)),
        )

    @property
    def _dropout(self):
        return " -> dropout(0.1)" * self.dropout

    def _network(self, encoder, decoder):
        front = "positions(learned)" + " -> layernorm" * self.embedding_norm
        end = "layernorm" if self.pre_norm else "identity"
        lines = []
        if self.encoders:
            lines += ["source: input tokens(9, 30)", f"words: embedding({WIDTH})", front, encoder]
            lines.append(f"memory: {end}")
        if self.decoders:
            table = "reuse(words)" if self.encoders else f"words: embedding({WIDTH})"
            lines += ["target: input tokens(7, 30)", table, front, decoder, end]
        lines.append("unembed(words)" if self.tied else "dense(30)")
        return "network Net {\n" + "\n".join(lines) + "\n}"
