"""Rewrites the tables of `language.md` that come from the code: `python docs/make_reference.py`."""

from pathlib import Path

from marked_tables import with_tables

from dlfc.compiler.base import limits
from dlfc.viz.reports.layer_reference import markdown_reference

PAGE = Path(__file__).with_name("language.md")


def limits_table():
    every = (each for each in vars(limits).values() if isinstance(each, limits.Limit))
    rows = (f"| {each.subject[0].upper()}{each.subject[1:]} | {each.shown} |" for each in every)
    return "\n".join(["| Limit on | At most |", "|---|---|", *rows])


def current_page():
    return with_tables(PAGE, {"layers": markdown_reference(), "limits": limits_table()})


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
