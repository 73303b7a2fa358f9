"""What a cell pays for differing from its parent, and how that pulls on both."""

from mdlbench.engine.links.base import Link
from mdlbench.engine.links.conjugate.link import ConjugateLink
from mdlbench.engine.links.divergence import DivergenceLink
from mdlbench.engine.links.shape import ShapeLink

LINKS: dict[str, Link] = {
    "kl": DivergenceLink(forward=1, reverse=0),
    "reverse": DivergenceLink(forward=0, reverse=1),
    "symmetric": DivergenceLink(forward=0.5, reverse=0.5),
    "shape": ShapeLink(),
    "conjugate": ConjugateLink(),
}
