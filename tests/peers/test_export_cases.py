"""Rare options, unusual structures and awkward names, through their PyTorch source."""

import pytest
import torch
from torch import nn

from dlfc.compiler.export.pytorch import to_pytorch
from dlfc.compiler.export.pytorch.names import DICT_ATTRIBUTES, MODULE_ATTRIBUTES
from support.export_cases import NAMES, OPTIONS, STRUCTURES, network_of, networks_with_name
from support.pytorch_exports import DEVICE, check_export, network_class


@pytest.mark.parametrize("body", OPTIONS)
def test_options(body):
    check_export(network_of("", body), count=4)


@pytest.mark.parametrize(("blocks", "body"), STRUCTURES)
def test_structures(blocks, body):
    check_export(network_of(blocks, body), count=4)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_a_name(name):
    for net in networks_with_name(name):
        check_export(net)


def test_every_attribute_of_a_module_is_known():
    public = {name for name in dir(nn.ModuleDict()) if not name.startswith("_")}
    assert public <= MODULE_ATTRIBUTES | DICT_ATTRIBUTES


def module_of(body):
    return network_class(to_pytorch(network_of("", body).program))().to(DEVICE)


def test_changed_names_survive_a_wrapper():
    wrapped = nn.Sequential(module_of("input vector(2); type: dense(2, bias=false)"))
    assert list(wrapped.state_dict()) == ["0.type.weight"]
    wrapped.load_state_dict({"0.type.weight": torch.eye(2)})
    assert wrapped(torch.tensor([[3.0, 4.0]], device=DEVICE)).tolist() == [[3, 4]]


def test_without_a_mask_every_step_is_real():
    module = module_of(
        "input tokens(9, 5); embedding(4) -> attention(2) -> avgpool(2, 1, padding=same)\n"
        "concat(global_avgpool, global_maxpool, take(last), gru(3, bidirectional=true, final=true))"
    )
    ids = torch.randint(5, (3, 6), device=DEVICE)
    torch.testing.assert_close(module(ids), module(ids, torch.ones_like(ids, dtype=torch.bool)))


def test_logits_leave_out_the_last_activation():
    module, x = module_of("input vector(2); dense(3) -> softmax"), torch.randn(4, 2, device=DEVICE)
    torch.testing.assert_close(module(x, logits=True), module.dense1(x))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("random_flip", [[[1, 2, 3], [4, 5, 6]], [[3, 2, 1], [6, 5, 4]]]),
        (
            "random_flip(horizontal=false, vertical=true)",
            [[[1, 2, 3], [4, 5, 6]], [[4, 5, 6], [1, 2, 3]]],
        ),
        (
            "random_shift([0, 1])",
            [[[1, 1, 2], [4, 4, 5]], [[1, 2, 3], [4, 5, 6]], [[2, 3, 3], [5, 6, 6]]],
        ),
        (
            "random_shift([1, 0])",
            [[[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [4, 5, 6]], [[4, 5, 6], [4, 5, 6]]],
        ),
    ],
)
def test_augmentation_moves_each_sample_in_its_own_way(step, expected):
    torch.manual_seed(0)
    module = module_of(f"input tensor(1, 2, 3); {step}")
    x = torch.arange(1.0, 7, device=DEVICE).view(1, 1, 2, 3).expand(60, -1, -1, -1)
    assert module(x)[:, 0].unique(dim=0).tolist() == expected
    assert torch.equal(module.eval()(x), x)
