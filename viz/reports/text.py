"""The reports of `eval` on a language model and of `tokens`, from the fields of their JSON."""

from dlfc.compiler.base.notation import counted
from dlfc.viz.reports.scores import NO_BETTER, SOURCES, Fields, amount, share

SIGNS = {" ": "␣", "\n": "\\n", "\t": "\\t"}


def perplexity_lines(scores: Fields) -> list[str]:
    lines = [
        f"loss        {amount(scores['loss'])} (baseline {amount(scores['baseline_loss'])})",
        f"perplexity  {amount(scores['perplexity'])} "
        f"(baseline {amount(scores['baseline_perplexity'])})",
        f"accuracy    {share(scores['accuracy'])} (baseline {share(scores['baseline'])})",
        f"baseline    the token frequencies of {SOURCES[scores['baseline_from']]} alone",
        f"tokens      {scores['tokens']:,} in {counted(scores['samples'], 'window')} "
        f"({scores['split']})",
    ]
    return lines if scores["beats_baseline"] else [*lines, "", f"{NO_BETTER}."]


def visible(token: str) -> str:
    """With a sign for each character that would not show, or that a terminal would obey."""
    return "".join(SIGNS.get(c, c if c.isprintable() else ascii(c)[1:-1]) for c in token)
