"""LaTeX for what the layers on sequences compute.

A network's equations write such a layer as a function. Its definition follows them, once. A
sequence has a row for each step, and `x_t` is the row of step t.
"""

from dlfc.compiler.ir.program import Layer

_CELLS = {
    "rnn": [r"\operatorname{RNN}(x)_t &= h_t = \tanh(W x_t + b + U h_{t-1} + c),\quad h_0 = 0"],
    "gru": [
        r"\operatorname{GRU}(x)_t &= h_t = (1 - u_t) \odot n_t + u_t \odot h_{t-1},\quad h_0 = 0",
        r"r_t &= \sigma(W_r x_t + b_r + U_r h_{t-1} + c_r) \quad\text{(reset gate)}",
        r"u_t &= \sigma(W_u x_t + b_u + U_u h_{t-1} + c_u) \quad\text{(update gate)}",
        r"n_t &= \tanh\bigl(W_n x_t + b_n + r_t \odot (U_n h_{t-1} + c_n)\bigr)",
    ],
    "lstm": [
        r"\operatorname{LSTM}(x)_t &= h_t = o_t \odot \tanh(s_t),\quad h_0 = 0",
        r"s_t &= f_t \odot s_{t-1} + i_t \odot g_t,\quad s_0 = 0",
        r"i_t &= \sigma(W_i x_t + b_i + U_i h_{t-1} + c_i) \quad\text{(input gate)}",
        r"f_t &= \sigma(W_f x_t + b_f + U_f h_{t-1} + c_f) \quad\text{(forget gate)}",
        r"g_t &= \tanh(W_g x_t + b_g + U_g h_{t-1} + c_g)",
        r"o_t &= \sigma(W_o x_t + b_o + U_o h_{t-1} + c_o) \quad\text{(output gate)}",
    ],
}
_BACKWARDS = r"&\qquad \text{A cell with $\leftarrow$ reads from the last step to the first.}"
_SINUSOIDS = [
    r"S_{t,2i} &= \sin(t / 10000^{2i/D}) \quad\text{for $D$ features, from $t = 0$}",
    r"S_{t,2i+1} &= \cos(t / 10000^{2i/D})",
]
_OTHERS = {
    "embedding": [r"E[x]_t &= \text{row $x_t$ of $E$}"],
    "rmsnorm": [
        r"\operatorname{RMSNorm}(x)_j &= \gamma_j\, x_j \Big/ "
        r"\sqrt{\tfrac{1}{D} \textstyle\sum_k x_k^2 + \varepsilon}"
    ],
}


def definitions(layer: Layer) -> list[str]:
    """The lines of an `align*` that define this layer's function, if it needs any."""
    if layer.kind in _CELLS:
        lines = _CELLS[layer.kind]
        return [*lines, _BACKWARDS] if layer.arguments["bidirectional"] else lines
    match layer.kind:
        case "attend":
            return _attention(layer)
        case "rotary":
            return _rotary(bool(layer.arguments["interleaved"]))
        case "positions":
            return [] if layer.weights else _SINUSOIDS
        case "as_sequence":
            return [_steps(layer)]
    return _OTHERS.get(layer.kind, [])


def _attention(layer: Layer) -> list[str]:
    """Each head has its own d features of q, and its own or shared ones of k and v."""
    causal = layer.arguments["causal"]
    name, head, mask = ("CausalAttention", "C", " + M") if causal else ("Attention", "A", "")
    lines = [
        rf"\operatorname{{{name}}}_H(Q, K, V) &= [{head}_1, \dots, {head}_H]",
        rf"{head}_i &= \operatorname{{softmax}}\bigl(Q_i K_j^\top / \sqrt{{d}}{mask}\bigr) V_j",
        r"&\qquad \text{$Q_i$ is head $i$ of $Q$, and has $d$ features.}",
        r"&\qquad \text{$j = \lceil i G / H \rceil$, if $K$ has $G$ heads.}",
    ]
    if causal:
        lines.append(r"M_{st} &= 0 \text{ if } t \le s, \text{ and else } {-\infty}")
    return lines


def _rotary(interleaved: bool) -> list[str]:
    first, second = ("2i", "2i+1") if interleaved else ("i", "i+d/2")
    name = "InterleavedRoPE" if interleaved else "RoPE"
    function, a, b = rf"\operatorname{{{name}}}_{{d,B}}(x)", f"_{{t,{first}}}", f"_{{t,{second}}}"
    return [
        rf"{function}{a} &= x{a} \cos\theta - x{b} \sin\theta",
        rf"{function}{b} &= x{a} \sin\theta + x{b} \cos\theta",
        r"\theta &= t / B^{2i/d} \quad\text{in each head, from $t = 0$}",
    ]


def _steps(layer: Layer) -> str:
    if len(layer.sources[0].shape) == 2:
        return r"\operatorname{steps}(x)_{t,c} &= x_{c,t}"
    return r"\operatorname{steps}(x)_{iw+j,c} &= x_{c,i,j} \quad\text{for $w$ columns, from 0}"
