"""LaTeX for the network as a textbook writes it: z⁽ˡ⁾ = σ(W⁽ˡ⁾z⁽ˡ⁻¹⁾ + b⁽ˡ⁾), with the sizes.

There is one equation for each layer with weights. The layers after it, such as its activation, are
functions around it in the same equation. A new equation starts where a value is needed twice, or
where the next layer with weights reads it.
"""

from dataclasses import dataclass

from dlfc.compiler.base.notation import printable
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Category, DeclaredWeight, Layer, Program

DEEPEST_NESTING = 4  # more would not fit on a line
_REPLACEMENTS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after `\\` or `\item`, a bracket or a star would start an argument
        "]": "{]}",
        "*": "{*}",
        "`": r"\textasciigrave{}",
        "×": r"\ensuremath{\times}",
        "−": r"\ensuremath{-}",
        "→": r"\ensuremath{\to}",
        "⌊": r"\ensuremath{\lfloor}",
        "⌋": r"\ensuremath{\rfloor}",
        "⌈": r"\ensuremath{\lceil}",
        "⌉": r"\ensuremath{\rceil}",
        "…": r"\dots{}",
    }
)


@dataclass(frozen=True)
class _Expression:
    text: str
    nesting: int = 0  # 0 for a plain symbol
    weighted: Layer | None = None  # the layer with weights inside it


def equations(program: Program) -> list[str]:
    """The lines of an `align*`."""
    return _EquationWriter(program).write()


def _space(shape: Shape) -> str:
    sizes = r" \times ".join(map(str, shape))
    return rf"\mathbb{{R}}^{{{sizes}}}"


def _in_space(text: str, shape: Shape) -> str:
    """Add `∈ ℝ…` to the text, unless the shape is unknown, as after an unsupported operator."""
    return rf"{text} \in {_space(shape)}" if shape else text


def _function(layer: Layer) -> str:
    if layer.category is Category.UNSUPPORTED:  # its kind is whatever the ONNX file calls it
        return rf"\text{{{escaped(layer.kind)}}}"
    symbol = layer.facts.notation.symbol or escaped(layer.kind)
    return symbol if symbol.startswith("\\") else rf"\operatorname{{{symbol}}}"


def _formula(layer: Layer, operands: list[str]) -> str:
    """The layer applied to its operands, in the notation that its definition gives."""
    notation = layer.facts.notation
    if notation.form == "function":
        return rf"{_function(layer)}\bigl({', '.join(operands)}\bigr)"
    if notation.form == "matrix":
        weight, x = operands
        return f"{weight} {x}" if len(layer.shape) == 1 else rf"{x} {{{weight}}}^\top"
    return f" {notation.symbol} ".join(operands)


class _EquationWriter:
    def __init__(self, program: Program) -> None:
        self.program = program
        weighted = (layer for layer in program.layers.values() if layer.is_weighted)
        self.numbers = {layer.name: number for number, layer in enumerate(weighted, start=1)}
        self.terms: dict[Layer, _Expression] = {}
        self.lines: list[str] = []
        self.other_values = 0

    def write(self) -> list[str]:
        outputs = set(self.program.outputs.values())
        for number, layer in enumerate(self.program.inputs.values(), start=1):
            symbol = "x" if len(self.program.inputs) == 1 else f"x_{{{number}}}"
            self.terms[layer] = _Expression(symbol)
            self.lines.append(rf"{symbol} &\in {_space(layer.shape)}")
        for layer in self.program.layers.values():
            if layer not in self.terms:
                self.terms[layer] = self.term(layer)
            is_deep = self.terms[layer].nesting >= DEEPEST_NESTING
            if is_deep or layer in outputs or len(self.program.users[layer]) != 1:
                self.symbol(layer)
        return self.lines

    def term(self, layer: Layer) -> _Expression:
        if not layer.sources:  # an unsupported operator, such as one that makes random numbers
            return _Expression(_formula(layer, []), 1)
        if layer.passes_on:
            return self.terms[layer.sources[0]]
        if layer.is_weighted:
            return _Expression(self.product(layer), 1, layer)
        for other in layer.sources[1:]:
            self.symbol(other)
        if layer.facts.notation.form == "product":  # a sum inside it would need brackets
            self.symbol(layer.sources[0])
        first = self.terms[layer.sources[0]]
        texts = [self.terms[source].text for source in layer.sources]
        return _Expression(_formula(layer, texts), first.nesting + 1, first.weighted)

    def product(self, layer: Layer) -> str:
        weight, *biases = map(self.weight_symbol, layer.weights)
        return " + ".join([_formula(layer, [weight, self.symbol(layer.sources[0])]), *biases])

    def weight_symbol(self, weight: DeclaredWeight) -> str:
        """A shared weight keeps the number of the layer that used it first."""
        letter = "b" if weight.name.endswith(".bias") else "W"
        return f"{letter}^{{({self.numbers[weight.owner]})}}"

    def symbol(self, layer: Layer) -> str:
        """Give a layer's result an equation and a symbol, unless it has them."""
        term = self.terms[layer]
        if term.nesting:
            symbol = self.new_symbol(term)
            self.lines.append(_in_space(f"{symbol} &= {term.text}", layer.shape))
            if term.weighted and term.weighted.own_weights:
                self.lines.append(self.sizes(term.weighted))
            self.terms[layer] = _Expression(symbol)
        return self.terms[layer].text

    def new_symbol(self, term: _Expression) -> str:
        if term.weighted:
            return f"z^{{({self.numbers[term.weighted.name]})}}"
        if len(self.lines) == 1:  # the input, made ready for the first layer
            return "z^{(0)}"
        self.other_values += 1
        return f"h^{{({self.other_values})}}"

    def sizes(self, layer: Layer) -> str:
        spaces = (_in_space(self.weight_symbol(each), each.shape) for each in layer.own_weights)
        return r"&\qquad " + r",\quad ".join(spaces)


def escaped(text: str) -> str:
    """Write any text so that LaTeX prints it, and takes no part of it for a command."""
    return printable(text).translate(_REPLACEMENTS)
