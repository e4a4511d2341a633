"""Writes `pytorch_sequences.json`: what PyTorch gives for each layer on samples of mixed lengths.

    cd tests && python -m recorded.record_sequences

Each case follows `words: embedding(4)`. PyTorch never sees padding: it takes each sample alone, or
packed for the cells. The gradients are those of the mean cross-entropy of the result, as scores.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np

from recorded.record import wave

RECORD = Path(__file__).with_name("pytorch_sequences.json")
START = "input tokens(5, 6); words: embedding(4)"
MIXED = [[3, 0, 5], [1], [2, 2, 4, 0, 1]]
WHOLE = [[3, 0, 5, 1, 3], [2, 2, 4, 0, 1]]  # for a layer that needs the whole length


def weight(shape, name):
    """From −0.8 to 0.8, so that no gate is saturated. The name picks the place in the wave."""
    return 0.4 * wave(shape, "x" * (sum(name.encode()) % 211))


def labels_for(results):
    """A class for each step of each sample, or for each sample."""
    classes = results[0].shape[-1]
    if results[0].ndim == 1:
        return [sample % classes for sample in range(len(results))]
    return [[(t + len(y)) % classes for t in range(len(y))] for y in results]


class Peers:
    """Our layers in PyTorch. A parameter is made on its first use, under our name for it."""

    def __init__(self):
        import torch

        self.torch, self.f, self.parameters = torch, torch.nn.functional, {}

    def get(self, name, *shape):
        values = self.torch.tensor(weight(shape, name), dtype=self.torch.float64)
        return self.parameters.setdefault(name, values.requires_grad_())

    def linear(self, name, x, units, bias=True):
        matrix = self.get(f"{name}.weight", units, x.shape[-1])
        return self.f.linear(x, matrix, self.get(f"{name}.bias", units) if bias else None)

    def cell(self, kind, samples, layers, bidirectional, final):
        torch, packing = self.torch, self.torch.nn.utils.rnn
        cell = getattr(torch.nn, kind.upper())(4, 2, layers, bidirectional=bidirectional)
        weights = {name: self.get(f"it.{name}", *w.shape) for name, w in cell.named_parameters()}
        packed = packing.pack_sequence(samples, enforce_sorted=False)
        steps, state = torch.func.functional_call(cell.double(), weights, (packed,))
        if not final:
            return packing.unpack_sequence(steps)
        last = state[0] if kind == "lstm" else state
        return list(torch.cat(list(last[-2:] if bidirectional else last[-1:]), dim=1))

    def multi_head(self, x, other, causal=False):
        """By the function behind `nn.MultiheadAttention`."""
        matrices, biases = (
            [self.get(f"it.{each}_proj.{role}", *shape) for each in "qkvo"]
            for role, shape in (("weight", (4, 4)), ("bias", (4,)))
        )
        cat, later = self.torch.cat, self.torch.ones(len(x), len(x), dtype=bool).triu(1)
        return self.f.multi_head_attention_forward(
            *(x, other, other, 4, 2, cat(matrices[:3]), cat(biases[:3]), None, None, False, 0),
            *(matrices[3], biases[3]),
            attn_mask=later if causal else None,
        )[0]

    def attend(self, q, k, v, heads, kv_heads, causal):
        q, k, v = (
            x.unflatten(1, (count, -1)).transpose(0, 1)
            for x, count in ((q, heads), (k, kv_heads), (v, kv_heads))
        )
        y = self.f.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)
        return y.transpose(0, 1).flatten(1)

    def within_two_steps(self, x):
        seen = self.torch.ones(len(x), len(x), dtype=bool).tril().triu(-1)
        return self.f.scaled_dot_product_attention(x, x.tanh(), x.sigmoid(), seen)

    def llama(self, x):
        q, k, v = (
            self.linear(f"it.{name}_proj", x, units, bias=False)
            for name, units in (("q", 16), ("k", 8), ("v", 8))
        )
        mixed = self.attend(self.rotary(q, 4, 50), self.rotary(k, 4, 50), v, 4, 2, causal=True)
        return self.linear("it.o_proj", mixed, 4, bias=False)

    def angles(self, x, size, base):
        steps, pairs = (self.torch.arange(n, dtype=x.dtype) for n in (len(x), size // 2))
        return self.torch.outer(steps, base ** (-2 * pairs / size))

    def rotary(self, x, size, base, interleaved=False, stretch=1):
        """A pair is a complex number, and turning it is a product with e^(i·angle)."""
        axis, shape = (3, (-1, size // 2, 2)) if interleaved else (2, (-1, 2, size // 2))
        pairs = self.torch.complex(*x.unflatten(1, shape).unbind(axis))
        turned = pairs * (1j / stretch * self.angles(x, size, base)).exp().unsqueeze(1)
        return self.torch.stack([turned.real, turned.imag], axis).flatten(1)

    def sinusoids(self, x):
        angles = self.angles(x, 4, 10000)
        return self.torch.stack([angles.sin(), angles.cos()], 2).flatten(1)

    def conv(self, x, kernel, padding=(0, 0), **options):
        weights = self.get("it.weight", 3, 4, kernel), self.get("it.bias", 3)
        return self.f.conv1d(self.f.pad(x.T, padding), *weights, **options).T

    def scale_and_shift(self):
        return self.get("it.weight", 4), self.get("it.bias", 4)

    def any_length(self):
        f, get, linear, torch = self.f, self.get, self.linear, self.torch
        return {
            "identity": lambda x: x,
            "dense(3)": lambda x: linear("it", x, 3),
            "unembed(words)": lambda x: f.linear(x, get("words.weight", 6, 4)),
            "positions(learned)": lambda x: x + get("it.weight", 5, 4)[: len(x)],
            "positions(sinusoidal)": lambda x: x + self.sinusoids(x),
            "positions(learned, offset=2)": lambda x: x + get("it.weight", 7, 4)[2 : 2 + len(x)],
            "token_type(2)": lambda x: x + get("it.weight", 2, 4)[0],
            "scale": lambda x: x * get("it.weight", 4),
            "rmsnorm(head_size=2, eps=0.1)": (
                lambda x: f.rms_norm(x.view(-1, 2, 2), (2,), get("it.weight", 2), 0.1).flatten(1)
            ),
            "attend(identity, tanh, sigmoid, causal=true, window=2)": self.within_two_steps,
            "maxpool(3, 1, padding=same, dilation=2)": lambda x: (
                f.max_pool1d(f.pad(x.T, (2, 2), value=-np.inf), 3, 1, 0, 2).T
            ),
            "rotary(4, stretch=2)": lambda x: self.rotary(x, 4, 10000, stretch=2),
            "rotary(4)": lambda x: self.rotary(x, 4, 10000),
            "rotary(2, base=10)": lambda x: self.rotary(x, 2, 10),
            "rotary(4, base=10, interleaved=true)": lambda x: self.rotary(x, 4, 10, True),
            "attend(identity, tanh, sigmoid)": (
                lambda x: self.attend(x, x.tanh(), x.sigmoid(), 1, 1, False)
            ),
            "attend(identity, part(1, 2), part(0, 3), heads=2, causal=true)": (
                lambda x: self.attend(x, x[:, 1:3], x[:, :3], 2, 1, True)
            ),
            "attention(2)": lambda x: self.multi_head(x, x),
            "attention(2, causal=true)": lambda x: self.multi_head(x, x, causal=True),
            "tanh -> it: attention(2, over=words)": lambda x: self.multi_head(x.tanh(), x),
            "attention(4, head_size=4, kv_heads=2, causal=true, rotary_base=50, bias=false)": (
                self.llama
            ),
            "take(first)": lambda x: x[0],
            "take(last)": lambda x: x[-1],
            "rmsnorm(eps=0.1)": lambda x: f.rms_norm(x, (4,), get("it.weight", 4), 0.1),
            "layernorm": lambda x: f.layer_norm(x, (4,), *self.scale_and_shift()),
            "layernorm(bias=false)": lambda x: f.layer_norm(x, (4,), get("it.weight", 4)),
            "groupnorm(2, eps=0.1)": lambda x: f.group_norm(x, 2, *self.scale_and_shift(), 0.1),
            "rescale(4) -> gelu(approximate=true)": lambda x: f.gelu(4 * x, approximate="tanh"),
            "prelu": lambda x: f.prelu(x, get("it.weight", 4)),
            "concat(tanh, part(1, 2))": lambda x: torch.cat([x.tanh(), x[:, 1:3]], 1),
            "mul(softmax, identity)": lambda x: x.softmax(1) * x,
            "mul(softmax(axis=0), identity)": lambda x: x.softmax(0) * x,
            "mul(log_softmax(axis=0), identity)": lambda x: x.log_softmax(0) * x,
            "global_avgpool": lambda x: x.mean(0),
            "global_maxpool": lambda x: x.max(0).values,
            "conv(3, 4, padding=same)": lambda x: self.conv(x, 4, (1, 2)),
            "conv(3, 2, padding=causal, dilation=2)": lambda x: self.conv(x, 2, (2, 0), dilation=2),
            "maxpool(3, 1, padding=same)": lambda x: f.max_pool1d(x.T, 3, 1, 1).T,
            "avgpool(3, 1, padding=1)": lambda x: f.avg_pool1d(x.T, 3, 1, 1).T,
            "avgpool(3, 1, padding=same)": (
                lambda x: f.avg_pool1d(x.T, 3, 1, 1, count_include_pad=False).T
            ),
        }

    def whole_length(self):
        f, torch = self.f, self.torch
        return {
            "class_token": lambda x: torch.cat([self.get("it.weight", 4)[None], x]),
            "reshape(2, 2, 5) -> as_sequence": lambda x: x.reshape(2, 2, 5).flatten(1).T,
            "conv(3, 2, stride=2)": lambda x: self.conv(x, 2, stride=2),
            "maxpool(2)": lambda x: f.max_pool1d(x.T, 2).T,
            "pad([[2, 1]])": lambda x: f.pad(x.T, (2, 1)).T,
            "shift(shape=[5, 4])": lambda x: x + self.get("it.bias", 5, 4),
            "pad(2, mode=reflect)": lambda x: f.pad(x.T, (2, 2), "reflect").T,
            "crop(3)": lambda x: x[1:4],
            "upsample(2)": lambda x: x.repeat_interleave(2, 0),
            "flatten": lambda x: x.flatten(),
        }

    def cases(self):
        """Each is one step of ours, its samples, and the same in PyTorch for a list of samples."""
        for tokens, peers in ((MIXED, self.any_length()), (WHOLE, self.whole_length())):
            for step, peer in peers.items():
                yield step, tokens, lambda samples, peer=peer: list(map(peer, samples))
        # Layers, whether they are bidirectional, and whether the result is the final state.
        forms = [(1, False, False), (1, True, False), (2, False, True), (2, True, True)]
        for kind, form in product(("rnn", "gru", "lstm"), forms):
            step = "{}(2, layers={}, bidirectional={}, final={})".format(kind, *form).lower()
            yield step, MIXED, lambda samples, k=kind, form=form: self.cell(k, samples, *form)


def digits(tensor):
    return [float(f"{value:.7g}") for value in tensor.detach().flatten().tolist()]


def main():
    peers, lines = Peers(), []
    for step, tokens, peer in peers.cases():
        peers.parameters.clear()
        results = peer([peers.get("words.weight", 6, 4)[sample] for sample in tokens])
        labels = labels_for(results)
        scores = peers.torch.vstack(results)
        loss = peers.f.cross_entropy(scores, peers.torch.tensor(np.hstack(labels)))
        loss.backward()
        case = {"step": step, "tokens": tokens, "labels": labels, "loss": digits(loss)[0]}
        case["y"] = digits(scores)  # the real steps of all the samples, one after another
        case["gradients"] = {name: digits(w.grad) for name, w in peers.parameters.items()}
        lines.append(json.dumps(case))
    RECORD.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
