"""Where things go, and the wires between them. Nothing here knows what a layer is.

Begin with `glyph.py`. There are three arrangements:

    any graph       placement.py, then routing.py with channels.py; wrapping.py if it is long
    a U             hairpin.py
    there and back  ladder.py; ladder_wrapping.py if it is long
"""
