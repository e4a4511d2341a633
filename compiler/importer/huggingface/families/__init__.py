"""A file for each family: its template, its table of names, and how its config fills them in.

A field that a config leaves out has the default of its class in `transformers`.
"""

from dlfc.compiler.importer.huggingface.families import bert, gpt2, llama, resnet, vit

FAMILIES = (*gpt2.FAMILIES, *llama.FAMILIES, *bert.FAMILIES, *vit.FAMILIES, *resnet.FAMILIES)
