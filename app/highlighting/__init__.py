"""Syntax highlighting, from the compiler's own tables.

`rules.py` says what is coloured. `lexer.py` gives that to Pygments, and `editors/make_syntax.py`
writes it out for VS Code and Neovim.
"""
