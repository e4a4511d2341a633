"""Small PyTorch modules on sequences, written as people write them."""

import math

import torch
from torch import nn
from torch.nn import functional

VOCABULARY, WIDTH, ROWS = 23, 16, 12


class BagOfWords(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, 3)

    def forward(self, ids):
        return self.out(self.words(ids).mean(1))


class Recurrent(nn.Module):
    def __init__(self, cell, ending, embeds=True, zeros=False, **options):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH) if embeds else nn.Identity()
        self.cell, self.ending, self.zeros = cell(WIDTH, 5, **options), ending, zeros
        self.directions = 1 + self.cell.bidirectional
        self.out = nn.Linear(5 if ending == "state" else 5 * self.directions, 3)

    def forward(self, x):
        x, start = self.words(x), None
        if self.zeros:
            start = torch.zeros(self.directions * self.cell.num_layers, x.size(0), 5)
            start = (start, start) if isinstance(self.cell, nn.LSTM) else start
        y, state = self.cell(x if self.cell.batch_first else x.transpose(0, 1), start)
        y = y if self.cell.batch_first else y.transpose(0, 1)
        h = state[0] if isinstance(state, tuple) else state
        if self.ending == "both":
            return self.out(torch.cat([h[-2], h[-1]], dim=1))
        return self.out({"state": h[-1], "last": y[:, -1], "every": y}[self.ending])


class TextCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(8, 2)
        self.convs = nn.ModuleList(nn.Conv1d(WIDTH, 4, k, padding=k // 2) for k in (3, 5))

    def forward(self, ids):
        x = self.words(ids).permute(0, 2, 1)
        return self.out(torch.cat([conv(x).relu().max(dim=2).values for conv in self.convs], 1))


class SelfAttention(nn.Module):
    def __init__(self, batch_first):
        super().__init__()
        self.attn = nn.MultiheadAttention(WIDTH, 4, batch_first=batch_first)

    def forward(self, x):
        x = x if self.attn.batch_first else x.transpose(0, 1)
        y = x + self.attn(x, x, x)[0]
        return y.mean(1 if self.attn.batch_first else 0)


class Encoder(nn.Module):
    """With the table of sines of PyTorch's tutorial."""

    def __init__(self, causal=False, **options):
        super().__init__()
        self.words, self.causal = nn.Embedding(VOCABULARY, WIDTH), causal
        rates = torch.exp(torch.arange(0, WIDTH, 2) * (-math.log(10000.0) / WIDTH))
        angles = torch.arange(ROWS).unsqueeze(1) * rates
        self.register_buffer("sines", torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
        layer = nn.TransformerEncoderLayer(WIDTH, 2, 24, batch_first=True, **options)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.out = nn.Linear(WIDTH, 3)

    def forward(self, ids):
        x = self.words(ids) * math.sqrt(WIDTH) + self.sines[: ids.size(1)]
        if not self.causal:
            return self.out(self.encoder(x).mean(1))
        mask = torch.full((ids.size(1), ids.size(1)), -math.inf).triu(1)
        return self.out(self.encoder(x, mask, is_causal=True))


class CrossAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory = nn.Linear(WIDTH, WIDTH)
        self.layer = nn.TransformerDecoderLayer(WIDTH, 2, 24, batch_first=True)

    def forward(self, x):
        return self.layer(x, self.memory(x[:, 2:]))


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.ln_1, self.ln_2, self.fused = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH), fused
        self.c_attn, self.c_proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 32), nn.GELU(), nn.Linear(32, WIDTH))
        self.register_buffer("bias", torch.tril(torch.ones(ROWS, ROWS)).view(1, 1, ROWS, ROWS))

    def forward(self, x):
        batch, steps, width = x.size()
        q, k, v = (
            each.view(batch, steps, 2, width // 2).transpose(1, 2)
            for each in self.c_attn(self.ln_1(x)).split(WIDTH, dim=2)
        )
        if self.fused:
            y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            scores = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
            scores = scores.masked_fill(self.bias[:, :, :steps, :steps] == 0, -math.inf)
            y = scores.softmax(-1) @ v
        x = x + self.c_proj(y.transpose(1, 2).contiguous().view(batch, steps, width))
        return x + self.mlp(self.ln_2(x))


class GPT(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(ROWS, WIDTH)
        self.h = nn.Sequential(Block(fused), Block(fused))
        self.ln_f, self.lm_head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.lm_head.weight = self.wte.weight

    def forward(self, ids):
        x = self.wte(ids) + self.wpe(torch.arange(ids.size(1)))
        return self.lm_head(self.ln_f(self.h(x)))


class ViT(nn.Module):
    """With the attention of the timm library."""

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, 4, stride=4)
        self.cls = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.places = nn.Parameter(torch.randn(1, 7, WIDTH))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3)
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, images):
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.cls.expand(x.shape[0], -1, -1), x], dim=1) + self.places
        batch, steps, width = x.shape
        heads = self.qkv(self.norm(x)).reshape(batch, steps, 3, 4, width // 4)
        q, k, v = heads.permute(2, 0, 3, 1, 4).unbind(0)
        weights = ((q * (width // 4) ** -0.5) @ k.transpose(-2, -1)).softmax(-1)
        x = x + self.proj((weights @ v).transpose(1, 2).reshape(batch, steps, width))
        return self.head(x[:, 0])


# Each has a function that makes it, and the shape of a sample: None for tokens.
MODULES = {
    "bag": (BagOfWords, None),
    "lstm": (lambda: Recurrent(nn.LSTM, "state", num_layers=2, batch_first=True), None),
    "bilstm": (lambda: Recurrent(nn.LSTM, "both", num_layers=2, bidirectional=True), None),
    "gru": (lambda: Recurrent(nn.GRU, "last", zeros=True, batch_first=True), None),
    "bigru": (lambda: Recurrent(nn.GRU, "last", bidirectional=True, batch_first=True), None),
    "rnn": (lambda: Recurrent(nn.RNN, "every"), None),
    "birnn": (lambda: Recurrent(nn.RNN, "both", num_layers=2, bidirectional=True), None),
    "series": (lambda: Recurrent(nn.LSTM, "last", False, True, batch_first=True), (7, WIDTH)),
    "text_cnn": (TextCNN, None),
    "attention": (lambda: SelfAttention(batch_first=True), (7, WIDTH)),
    "time_first": (lambda: SelfAttention(batch_first=False), (7, WIDTH)),
    "cross": (CrossAttention, (7, WIDTH)),
    "encoder": (Encoder, None),
    "causal_encoder": (lambda: Encoder(True, norm_first=True, activation="gelu"), None),
    "gpt": (lambda: GPT(fused=False), None),
    "fused_gpt": (lambda: GPT(fused=True), None),
    "vit": (ViT, (3, 8, 12)),
}


def made(name):
    """With every parameter random, since an exporter stores equal tensors only once."""
    torch.manual_seed(0)
    module = MODULES[name][0]().eval()
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.4)
    return module


def samples(name, batch, length=7):
    shape = MODULES[name][1]
    return torch.randn(batch, *shape) if shape else torch.randint(VOCABULARY, (batch, length))


def export(name, path, dynamo, batch):
    """A batch of None leaves its size open, and the length of the tokens too."""
    axes = {0: "batch"} if MODULES[name][1] else {0: "batch", 1: "length"}
    options = {"dynamic_shapes": (axes,)} if dynamo else {"dynamic_axes": {"x": axes}}
    torch.onnx.export(
        made(name),
        (samples(name, batch or 2),),
        path,
        input_names=["x"],
        dynamo=dynamo,
        verbose=False,
        **({} if batch else options),
    )
