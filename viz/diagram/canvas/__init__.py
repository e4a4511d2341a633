"""Outlines and text, and the file formats that they are written in."""
