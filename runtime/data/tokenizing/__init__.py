"""Tokenizers: applying one, and fitting one to some texts."""
