"""What a checkpoint calls each weight of a template."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

# Before TensorFlow's names were dropped, BERT's layer norms had a gamma and a beta.
OLD_ROLES = {r"\.gamma$": ".weight", r"\.beta$": ".bias"}
# Older versions of `transformers` saved these, but they follow from the config or change nothing.
BUFFERS = r".*\.(position_ids|token_type_ids|inv_freq|num_batches_tracked|masked_bias|attn\.bias)"


@dataclass(frozen=True)
class Stored:
    name: str
    transposed: bool = False  # inputs×units, where `dense` has units×inputs
    third: int | None = None  # its place among q, k and v, which are stored side by side


@dataclass(frozen=True)
class Names:
    """Stored names leave out the `base`, which only a model with a head puts in front of them."""

    base: str
    # From each layer, or single weight, of the template. `#` is a number, and `*` is any rest.
    table: Mapping[str, str | Stored]
    tied: Mapping[str, str] = field(default_factory=dict)  # copies, and what each is a copy of
    unused: str = ""  # a pattern for what real checkpoints have, although the class does not
    respelled: Mapping[str, str] = field(default_factory=dict)  # patterns, and the table's spelling

    def stored(self, weight: str) -> Stored:
        for ours, theirs in self.table.items():
            pattern = re.escape(ours).replace(r"\#", r"(\d+)").replace(r"\*", "(.+)")
            if match := re.fullmatch(rf"{pattern}(\.\w+)?", weight):
                found = theirs if isinstance(theirs, Stored) else Stored(theirs)
                *parts, role = match.groups("")
                return replace(found, name=re.sub(r"[#*]", "{}", found.name).format(*parts) + role)
        raise LookupError(f"the table of names lacks {weight}")

    def standard(self, name: str) -> str:
        """A checkpoint's name as the table spells it."""
        name = name.removeprefix(f"{self.base}.")
        for pattern, spelling in {**OLD_ROLES, **self.respelled}.items():
            name = re.sub(pattern, spelling, name)
        return name

    def is_unused(self, name: str) -> bool:
        return bool(re.fullmatch(BUFFERS, name) or re.fullmatch(self.unused, name))
