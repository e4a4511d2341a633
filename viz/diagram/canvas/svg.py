"""A picture as SVG. Text stays text, and the XML library escapes it."""

import json
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dlfc.viz.diagram.canvas.shapes import DASHES, Group, Outline, Point, Shape, Text
from dlfc.viz.style.text import FAMILY, SUBSTITUTES


def svg_text(picture: Group, title: str, scale: float = 1) -> str:
    """`scale` changes only the size at which it is shown and printed."""
    width, height = _number(picture.bounds.width), _number(picture.bounds.height)
    root = Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "width": f"{_number(picture.bounds.width * scale)}pt",
            "height": f"{_number(picture.bounds.height * scale)}pt",
            "viewBox": f"0 0 {width} {height}",
            "role": "img",
            "font-family": ", ".join([f"'{FAMILY}'", *SUBSTITUTES, "sans-serif"]),
            "text-rendering": "geometricPrecision",
            "stroke-linejoin": "round",
        },
    )
    SubElement(root, "title").text = title
    _add(root, picture)
    indent(root, space="")
    return tostring(root, encoding="unicode") + "\n"


def _add(parent: Element, shape: Shape) -> None:
    if isinstance(shape, Text):
        SubElement(parent, "text", _text_attributes(shape)).text = shape.text
    elif isinstance(shape, Outline):
        SubElement(parent, "path", _path_attributes(shape))
    else:
        if shape.role:
            parent = SubElement(parent, "g", {"class": shape.role})
        if shape.layers:
            parent.set("data-layers", json.dumps(shape.layers))
        for member in shape.members():
            _add(parent, member)


def _text_attributes(text: Text) -> dict[str, str]:
    attributes = {
        "x": _number(text.at.x),
        "y": _number(text.baseline),
        "font-size": _number(text.size),
        "fill": text.color,
    }
    if text.bold:
        attributes["font-weight"] = "bold"
    if text.anchor != "start":
        attributes["text-anchor"] = text.anchor
    return attributes


def _path_attributes(outline: Outline) -> dict[str, str]:
    commands = "".join(map(_command, outline.segments()))
    ending = "Z" if outline.closed else ""
    attributes = {"d": f"M{commands[1:]}{ending}", "fill": outline.fill or "none"}
    if outline.stroke:
        attributes |= {"stroke": outline.stroke, "stroke-width": _number(outline.width)}
    if outline.dashed:
        attributes["stroke-dasharray"] = " ".join(map(_number, DASHES))
    return attributes


def _command(segment: tuple[Point, ...]) -> str:
    coordinates = (_number(coordinate) for point in segment for coordinate in point)
    return ("L" if len(segment) == 1 else "C") + " ".join(coordinates)


def _number(value: float) -> str:
    return f"{value:z.2f}".rstrip("0").removesuffix(".")
