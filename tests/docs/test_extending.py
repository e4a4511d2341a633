"""The worked examples of `docs/architecture.md`, followed in a copy of the source."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.networks import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")

CHECK_MISH = """
import numpy as np
import dlfc

net = dlfc.parse("network N { input vector(5); it: dense(5) -> mish }")
weights = {"it.weight": np.eye(5), "it.bias": np.zeros(5)}
x = np.array([[-3, -0.5, 0, 1, 4]])

def mish(x):
    return x * np.tanh(np.log1p(np.exp(x)))

for options in ({}, {"optimize": False}, {"backend": "onnxruntime"}):
    model = net.compile(weights, **options)
    np.testing.assert_allclose(model(x), mish(x), atol=1e-6)
    _, gradients = model.gradients(x, x / 2, loss="squared_error")
    above, below = ((mish(x + step) - x / 2) ** 2 / 5 for step in (1e-6, -1e-6))
    np.testing.assert_allclose(gradients["it.bias"], (above - below)[0] / 2e-6, atol=1e-5)
print(net.ir("optimized"))
"""


@pytest.fixture
def package(tmp_path):
    for folder in ("app", "compiler", "runtime", "viz"):
        shutil.copytree(ROOT / folder, tmp_path / "dlfc" / ("" if folder == "app" else folder))
    return tmp_path / "dlfc"


def follow(heading, package):
    """Add each block of this section to the file that its first line names."""
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    for name, code in re.findall(r"^```python\n# (\S+)\n(.*?)^```", section, re.S | re.M):
        add(package / name, code)


def add(path, code):
    with path.open("a", encoding="utf-8") as file:
        file.write(code)


def output_of(code, package):
    environment = {**os.environ, "PYTHONPATH": str(package.parent), "PYTHONIOENCODING": "utf-8"}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, encoding="utf-8")


def test_adding_a_layer(package):
    follow("Adding a layer", package)
    assert "softplus+tanh+mul" in output_of(CHECK_MISH, package)


def test_adding_an_op(package):
    follow("Adding an op", package)
    add(package / "compiler/ops/__init__.py", "from dlfc.compiler.ops.activations import Mish\n")
    assert "dense+mish" in output_of(CHECK_MISH, package)


def test_adding_a_pass(package):
    follow("Adding a pass", package)
    listing = "from .double_relu import double_relu\nPORTABLE['double_relu'] = double_relu\n"
    add(package / "compiler/passes/__init__.py", listing)
    net = "dlfc.parse('network N { input vector(2); relu -> relu }')"
    text = output_of(f"import dlfc; print({net}.ir('double_relu'))", package)
    assert "relu2: a second ReLU changes nothing" in text
    assert text.count("= relu(") == 1
