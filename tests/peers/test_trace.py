"""A trace's output, loss and gradients are PyTorch's, to the precision of float64."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import dlfc

NET = """network N {
  input tensor(1, 5, 5)
  c: conv(2, 2) -> relu -> maxpool(2) -> as_sequence
  r: rnn(2)
  attend(identity, identity, identity, causal=true) -> flatten
  d: dense(3)
}"""
LOSSES = {
    "squared_error": functional.mse_loss,
    "cross_entropy": functional.cross_entropy,
    "binary_cross_entropy": functional.binary_cross_entropy_with_logits,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_trace_agrees_with_pytorch(loss):
    torch.manual_seed(0)
    rnn, conv, dense = torch.nn.RNN(2, 2), torch.nn.Conv2d(1, 2, 2), torch.nn.Linear(8, 3)
    modules = torch.nn.ModuleDict({"c": conv, "r": rnn, "d": dense})
    parameters = dict(modules.double().named_parameters())
    for each in parameters.values():
        each.data = each.data.round(decimals=3)
    x, target = torch.randn(1, 5, 5).double(), torch.tensor([0.25, 0, 0.75]).double()
    h = rnn(functional.max_pool2d(conv(x).relu(), 2).flatten(1).T)[0][None]
    y = dense(functional.scaled_dot_product_attention(h, h, h, is_causal=True).flatten())
    expected = LOSSES[loss](y, target)
    expected.backward()

    trace = dlfc.parse(NET).compile(parameters).trace(x.numpy(), target, loss=loss)
    assert trace.loss == pytest.approx(expected.item(), rel=1e-12)
    np.testing.assert_allclose(trace.output, y.detach(), atol=1e-12)
    for name, each in parameters.items():
        np.testing.assert_allclose(trace.gradients[name], each.grad, atol=1e-12)
