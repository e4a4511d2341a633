"""dlfc beside PyTorch and ONNX Runtime. Each function gives one row of a table, in seconds."""

import contenders
import measuring
import numpy as np
from contenders import CONTENDERS, prepared

SORTED_BATCH = 8  # of a peer that sorts the texts by length


def engines(case):
    x, left_out = case.input(), set()
    left_out |= {"onnx_runtime"} if measuring.is_held_to_avx2() else set()
    left_out |= {"pytorch_channels_last"} if x.ndim < 4 else set()
    return {name: make(case, x) for name, make in CONTENDERS.items() if name not in left_out}


def compared(runs):
    error = float(measuring.check_agreement(runs)["scheduled"])
    taken = measuring.interleaved(runs)
    taken["pytorch"] = min(taken["pytorch"], taken.pop("pytorch_channels_last", np.inf))
    return {"dlfc": taken.pop("scheduled"), **taken, "error": error}


def times(name, batch):
    with prepared(name, batch) as case:
        runs = engines(case)
    return compared(runs)


def mixed_lengths(name, batch):
    """The lengths are spread as those of sentences are, and a third of the padded batch is real."""
    import torch

    with prepared(name, batch) as case:
        x = case.input()
        lengths = np.random.default_rng(0).lognormal(np.log(35), 0.6, batch).round().astype(int)
        lengths = np.clip([x.shape[1], *lengths[1:]], 1, x.shape[1])
        mask = (np.arange(x.shape[1]) < lengths[:, np.newaxis]).astype(np.int64)
        module = contenders.pytorch_module(case.python, case.weights).eval()
        peers = {
            "pytorch": torch.inference_mode()(lambda *a: module(*map(torch.tensor, a)).numpy())
        }
        if not measuring.is_held_to_avx2():
            session = contenders.onnx_session(case)
            peers["onnx_runtime"] = lambda x, m: session.run(None, {"input": x, "input_mask": m})[0]
        texts = [row[:length] for row, length in zip(x, lengths, strict=True)]
        runs = {"scheduled": contenders.scheduled(case, texts)}
    for peer, run in peers.items():
        runs[peer] = lambda run=run: run(x, mask)
        runs[f"{peer}_sorted"] = lambda run=run: _sorted_by_length(run, x, mask)
    return compared(runs) | {"real": float(mask.mean())}


def _sorted_by_length(run, x, mask):
    order = np.argsort(mask.sum(1))
    results = []
    for rows in np.array_split(order, len(order) // SORTED_BATCH):
        longest = mask[rows].sum(1).max()
        results.append(run(x[rows, :longest], mask[rows, :longest]))
    return np.concatenate(results)[np.argsort(order)]


def memory(name, batch):
    """In MiB."""
    with prepared(name, batch) as case:
        peaks = {each: measuring.peak_memory(each, case) for each in CONTENDERS}
    peaks["pytorch"] = min(peaks["pytorch"], peaks.pop("pytorch_channels_last"))
    return {"dlfc": peaks.pop("scheduled"), **peaks}


def switch(technique, name, batch):
    with prepared(name, batch) as case:
        x = case.input()
        runs = {each: contenders.scheduled_without(each, case, x) for each in ("", technique)}
    measuring.check_agreement(runs)
    return dict(zip(("dlfc", "without"), measuring.interleaved(runs).values(), strict=True))
