"""What all pictures share: colours, text and matplotlib's settings. Begin with `theme.py`."""
