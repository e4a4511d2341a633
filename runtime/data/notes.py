"""Readers print nothing. They tell their caller how a file was understood."""

from collections.abc import Callable

Tell = Callable[[str], None]
