"""Filling in the parts of a page that a script writes."""

import re


def with_tables(page, tables):
    """The page's text, with each table between the two comments that name it."""
    return re.sub(
        r"(<!-- (\w+): written by .*? -->\n).*?(<!-- end of \2 -->)",
        lambda match: f"{match[1]}\n{tables[match[2]]}\n\n{match[3]}",
        page.read_text(encoding="utf-8"),
        flags=re.S,
    )
