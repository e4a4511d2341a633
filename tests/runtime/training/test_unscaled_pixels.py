"""Training warns when pixels of 0 to 255 reach untrained weights as they are."""

import numpy as np
import pytest

from support.networks import network

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 1, 8, 8)).astype(np.float32)
LABELS = np.arange(8) % 2
IMAGE = "input image(8, 8, gray)"


@pytest.mark.parametrize(
    ("opening", "x", "warns"),
    [
        (IMAGE, PIXELS, True),
        (f"{IMAGE}; random_flip -> conv(2, 3) -> batchnorm", PIXELS, True),
        ("input vector(64)", PIXELS.reshape(8, 64), True),
        (f"{IMAGE}; random_flip -> rescale(1/255)", PIXELS, False),
        (f"{IMAGE}; batchnorm", PIXELS, False),
        (IMAGE, PIXELS / 255, False),
        (IMAGE, PIXELS // 16, False),
        ("input vector(64)", PIXELS.reshape(8, 64) / 3, False),
    ],
)
def test_the_warning_needs_large_pixels_and_no_scaling(opening, x, warns, caplog):
    network(f"{opening}; flatten -> dense(2)").compile().fit(x, LABELS, epochs=1)
    assert caplog.text.count("weights unscaled") == warns
    assert (f"`rescale(1/255)` after `{opening.split(';')[0]}`, on line 3" in caplog.text) == warns


def test_given_or_trained_weights_get_no_warning(tmp_path, caplog):
    net, path = network(f"{IMAGE}; flatten -> dense(2)"), tmp_path / "w.safetensors"
    model = net.compile()
    model.fit(PIXELS, LABELS, epochs=1, output=path)
    caplog.clear()
    net.compile().fit(PIXELS, LABELS, epochs=2, output=path, resume=True)
    for each in (model, net.compile(path), net.compile(dict(model.weights))):
        each.fit(PIXELS, LABELS, epochs=1)
    assert "weights unscaled" not in caplog.text
