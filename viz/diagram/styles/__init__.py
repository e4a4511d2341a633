"""The styles: each turns the view of a network into outlines and text."""
