"""Outlines and text, and the file formats that they are written in.

Begin with `shapes.py`. `svg.py` writes those shapes as SVG, and `png_pdf.py` as PNG or PDF.
"""
