"""Text in a picture, as diagrams and plots both need it.

`plain.py` makes a name safe to draw, and `fonts.py` measures it. That is all for a diagram's SVG.
What matplotlib paints also needs `fallback.py`, which finds fonts for other scripts.
"""
