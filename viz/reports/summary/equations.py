"""The network as a textbook writes it: z⁽ˡ⁾ = σ(W⁽ˡ⁾z⁽ˡ⁻¹⁾ + b⁽ˡ⁾), with the sizes.

There is one equation for each layer with weights. What follows that layer is written around it,
until the value is needed twice or the next such layer takes it.
"""

from dataclasses import dataclass

from dlfc.compiler.analysis.depth import is_weighted
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Category, Layer, Program
from dlfc.viz.reports.summary.latex_text import escaped

DEEPEST_NESTING = 4  # more would not fit on a line
SYMBOLS = {
    "relu": r"\operatorname{ReLU}",
    "relu6": r"\operatorname{ReLU6}",
    "leaky_relu": r"\operatorname{LeakyReLU}",
    "elu": r"\operatorname{ELU}",
    "gelu": r"\operatorname{GELU}",
    "silu": r"\operatorname{SiLU}",
    "sigmoid": r"\sigma",
    "tanh": r"\tanh",
    "batchnorm": r"\operatorname{BN}",
    "layernorm": r"\operatorname{LN}",
}


@dataclass(frozen=True)
class _Term:
    text: str
    nesting: int = 0  # 0 for a plain symbol
    weighted: Layer | None = None  # the layer with weights inside it


def equations(program: Program) -> list[str]:
    """The lines of an `align*`."""
    return _Writer(program).write()


def _space(shape: Shape) -> str:
    sizes = r" \times ".join(map(str, shape))
    return rf"\mathbb{{R}}^{{{sizes}}}"


def _in_space(text: str, shape: Shape) -> str:
    """After an unsupported operator, the shape can be unknown."""
    return rf"{text} \in {_space(shape)}" if shape else text


def _function(layer: Layer) -> str:
    if layer.category is Category.UNSUPPORTED:  # its kind is whatever the ONNX file calls it
        return rf"\text{{{escaped(layer.kind)}}}"
    return SYMBOLS.get(layer.kind, rf"\operatorname{{{escaped(layer.kind)}}}")


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program = program
        weighted = filter(is_weighted, program.layers.values())
        self.numbers = {layer.name: number for number, layer in enumerate(weighted, start=1)}
        self.terms: dict[Layer, _Term] = {}
        self.lines: list[str] = []
        self.other_values = 0

    def write(self) -> list[str]:
        outputs = set(self.program.outputs.values())
        for number, layer in enumerate(self.program.inputs.values(), start=1):
            symbol = "x" if len(self.program.inputs) == 1 else f"x_{{{number}}}"
            self.terms[layer] = _Term(symbol)
            self.lines.append(rf"{symbol} &\in {_space(layer.shape)}")
        for layer in self.program.layers.values():
            if layer not in self.terms:
                self.terms[layer] = self.term(layer)
            is_deep = self.terms[layer].nesting >= DEEPEST_NESTING
            if is_deep or layer in outputs or len(self.program.users[layer]) != 1:
                self.symbol(layer)
        return self.lines

    def term(self, layer: Layer) -> _Term:
        if not layer.sources:  # an unsupported operator, such as one that makes random numbers
            return _Term(rf"{_function(layer)}\bigl(\bigr)", 1)
        if layer.passes_on:
            return self.terms[layer.sources[0]]
        if is_weighted(layer):
            return _Term(self.product(layer), 1, layer)
        for other in layer.sources[1:]:
            self.symbol(other)
        if layer.kind == "mul":
            self.symbol(layer.sources[0])
        first = self.terms[layer.sources[0]]
        texts = [self.terms[source].text for source in layer.sources]
        if layer.kind in ("add", "mul"):
            text = (" + " if layer.kind == "add" else r" \odot ").join(texts)
        else:
            text = rf"{_function(layer)}\bigl({', '.join(texts)}\bigr)"
        return _Term(text, first.nesting + 1, first.weighted)

    def product(self, layer: Layer) -> str:
        number, x = self.numbers[layer.shares or layer.name], self.symbol(layer.sources[0])
        weight = f"W^{{({number})}}"
        if layer.kind == "dense":
            text = f"{weight} {x}" if len(layer.shape) == 1 else rf"{x} {{{weight}}}^\top"
        else:
            text = rf"{weight} \ast {x}" if layer.kind == "conv" else rf"{weight} \ast^\top {x}"
        return text + f" + b^{{({number})}}" * (len(layer.weights) > 1)

    def symbol(self, layer: Layer) -> str:
        """Give a layer's result an equation and a symbol, unless it has them."""
        term = self.terms[layer]
        if term.nesting:
            symbol = self.new_symbol(term)
            self.lines.append(_in_space(f"{symbol} &= {term.text}", layer.shape))
            if term.weighted and not term.weighted.shares:
                self.lines.append(self.sizes(term.weighted))
            self.terms[layer] = _Term(symbol)
        return self.terms[layer].text

    def new_symbol(self, term: _Term) -> str:
        if term.weighted:
            return f"z^{{({self.numbers[term.weighted.name]})}}"
        if len(self.lines) == 1:  # the input, made ready for the first layer
            return "z^{(0)}"
        self.other_values += 1
        return f"h^{{({self.other_values})}}"

    def sizes(self, layer: Layer) -> str:
        number = self.numbers[layer.name]
        each = zip("Wb", layer.weights, strict=False)
        return r"&\qquad " + r",\quad ".join(
            _in_space(f"{letter}^{{({number})}}", weight.shape) for letter, weight in each
        )
