"""The rotary positions of a config, as the arguments of `rotary`.

`transformers` 4 writes `rope_theta` and `rope_scaling`. Version 5 has both in `rope_parameters`.
"""

from dataclasses import dataclass, replace
from math import log

from dlfc.compiler.importer.huggingface.config import Config

KINDS = ("default", "linear", "dynamic", "llama3", "yarn")


@dataclass(frozen=True)
class Rotary:
    base: float
    stretch: float = 1
    blend: str | None = None
    trained_length: int | None = None
    turns: tuple[float, float] | None = None
    gain: float = 1  # YaRN multiplies both q and k by it
    is_dynamic: bool = False  # then the base grows past the context, and is as usual up to there


def rotary_of(config: Config, context: int) -> Rotary:
    name = "rope_scaling" if config.fields.get("rope_scaling") else "rope_parameters"
    rope = config.section(name)
    if any(isinstance(value, dict) for value in rope.fields.values()):
        raise config.refusal(name, "all layers must have the same rotary positions")
    for each in (config, rope):
        if each.positive("partial_rotary_factor", 1) != 1:
            raise each.refusal("partial_rotary_factor", "`rotary` turns all of a head's features")
    kind = rope.choice(rope.first("rope_type", "type"), {k: k for k in KINDS}, "default")
    plain = Rotary(rope.positive("rope_theta", config.positive("rope_theta", 10000)))
    if kind in ("default", "dynamic"):
        return replace(plain, is_dynamic=kind == "dynamic")
    if kind == "linear":
        return replace(plain, stretch=rope.positive("factor"))
    original = "original_max_position_embeddings"
    blended = replace(
        plain, blend=kind, trained_length=config.count(original, rope.count(original, context))
    )
    if kind == "llama3":
        turns = _turns(rope, "low_freq_factor", "high_freq_factor")
        return replace(blended, stretch=rope.positive("factor"), turns=turns)
    if not rope.flag("truncate", True):
        raise rope.refusal("truncate", "blend=yarn starts and ends at whole pairs")
    factor = rope.positive("factor", context / (blended.trained_length or context))
    turns = _turns(rope, "beta_slow", "beta_fast", 1, 32)
    return replace(blended, stretch=factor, turns=turns, gain=_yarn_gain(rope, factor))


def _turns(
    rope: Config, few: str, many: str, fewest: float | None = None, most: float | None = None
) -> tuple[float, float]:
    low, high = rope.positive(few, fewest), rope.positive(many, most)
    if low >= high:
        raise rope.refusal(rope.first(many, few), f"`{many}` must be above `{few}`")
    return low, high


def _yarn_gain(rope: Config, factor: float) -> float:
    """1 + 0.1·ln(factor) sharpens the softmax, which more steps would otherwise flatten."""

    def gain(weight: float) -> float:
        return 1 + 0.1 * weight * log(max(factor, 1))

    usual = gain(1)
    if rope.fields.get("mscale") and rope.fields.get("mscale_all_dim"):
        usual = gain(rope.positive("mscale")) / gain(rope.positive("mscale_all_dim"))
    return rope.positive("attention_factor", usual)
