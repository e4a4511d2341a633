"""The language server, `dlfc lsp`. It puts what `compiler/frontend/editing/` finds into words.

`server.py` answers the protocol's requests, and `workspace.py` holds the files and their analyses.
Each other module makes one kind of answer.
"""
