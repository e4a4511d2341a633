"""Greedy generation beside `transformers`, and beside the products with the weights alone."""

import sys

import measuring
import numpy as np
from contenders import THREADS

import dlfc
from dlfc.runtime.backends.scheduled.threads import blas_threads

PROMPT, TOKENS = "The history of neural networks begins with", 64


def our_model(repository):
    return dlfc.load(f"hf:{repository}").compile(threads=THREADS)


def products_alone(model):
    """One vector through each matrix that a token meets, which no engine can do without."""
    layers = (x for x in model.program.layers.values() if x.kind in ("dense", "unembed"))
    matrices = [model.weights[layer.weights[0].name] for layer in layers]
    calls = [(w, np.ones(w.shape[1], np.float32), np.empty(len(w), np.float32)) for w in matrices]

    def run():
        with blas_threads(THREADS):
            for _ in range(TOKENS):
                for arrays in calls:
                    np.matmul(*arrays)

    return run


def transformers_run(repository, ids):
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(THREADS)
    peer = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    prompt = torch.tensor([ids])
    options = {"attention_mask": torch.ones_like(prompt), "do_sample": False, "pad_token_id": 0}
    return lambda: peer.generate(prompt, max_new_tokens=TOKENS, **options)[0, len(ids) :].tolist()


def generation(repository):
    """The seconds for each token, the prompt's included, and the MiB of a process that does it."""
    model = our_model(repository)
    ids = model.record.tokenizers[0].encode(PROMPT)
    runs = {
        "dlfc": lambda: model.generate(ids, TOKENS, temperature=0),
        "transformers": transformers_run(repository, ids),
    }
    ours, theirs = (run() for run in runs.values())
    if ours != theirs or len(ours) != TOKENS:
        sys.exit(f"the tokens disagree, or end early: {ours} and {theirs}")
    taken = measuring.interleaved(runs | {"products": products_alone(model)}, rounds=5)
    sizes = {
        "weights": sum(each.nbytes for each in model.weights.values()) / 2**20,
        "peak": measuring.in_a_fresh_process(__file__, repository),
    }
    return {name: seconds / TOKENS for name, seconds in taken.items()} | sizes


if __name__ == "__main__":
    our_model(sys.argv[1]).generate(PROMPT, TOKENS, temperature=0)
    print(measuring.peak_mebibytes())
