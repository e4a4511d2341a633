"""What may follow the word `input`."""

from dlfc.compiler.ir import Node, TensorType
from dlfc.compiler.ir.program import Category
from dlfc.compiler.layers.arguments import Channels, Count
from dlfc.compiler.layers.definition import Role, layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Input


@layer(Category.INPUT, role=Role.INPUT, aliases="img picture photo")
def image(site: Site, height: Count, width: Count, channels: Channels) -> Node:
    """An input of shape channels×height×width. `channels` may be `gray` or `rgb`.

    Pixels arrive as 0–255. The network does its own scaling, so an export carries it too.
    """
    site.explain_product("values", "height × width × channels", (height, width, channels))
    return site.emit(Input(site.name, TensorType((channels, height, width))))


@layer(Category.INPUT, role=Role.INPUT, aliases="features")
def vector(site: Site, size: Count) -> Node:
    """An input of `size` numbers."""
    return site.emit(Input(site.name, TensorType((size,))))


@layer(Category.INPUT, role=Role.INPUT, aliases="array matrix shape signal sequence")
def tensor(site: Site, *sizes: Count) -> Node:
    """An input of any shape, channels first. A signal is `tensor(channels, length)`."""
    node = site.emit(Input(site.name, TensorType(sizes)))
    if len(sizes) > 1:
        site.explain_product("values", "the product of the sizes", sizes)
    return node
