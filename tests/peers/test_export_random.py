"""Random networks give the same outputs and gradients through their PyTorch source."""

import pytest

import dlfc
from support.causal_networks import causal_source
from support.pytorch_exports import check_export
from support.random_programs import random_source
from support.random_sequences import random_sequence_source


@pytest.mark.parametrize("seed", range(120))
def test_on_images_and_vectors(seed):
    check_export(dlfc.parse(random_source(seed)))


@pytest.mark.parametrize("seed", range(100))
def test_on_sequences(seed):
    check_export(dlfc.parse(random_sequence_source(seed)), count=4)


@pytest.mark.parametrize("seed", range(40))
def test_language_models(seed):
    check_export(dlfc.parse(causal_source(seed)), count=4)
