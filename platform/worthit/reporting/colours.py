"""How curves are told apart, in reports and in MLflow."""

from dataclasses import dataclass
from typing import Literal

# Okabe and Ito's colours, which colour-blind readers can tell apart. Their yellow is too pale for a line.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
GREY = "#b4b9be"
NAMED_CURVES = 10

_DASHES = ((), (4, 1.5), (1.4, 1))


@dataclass(frozen=True)
class Stroke:
    """`dashes` are the lengths of ink and gap, in widths of the line."""

    role: Literal["named", "grey", "guide"]
    colour: str
    width: float
    dashes: tuple[float, ...] = ()


def stroke_of(rank: int) -> Stroke:
    """No two of the first ten share both colour and dashes, and neighbours differ in both. The rest are grey."""
    if rank >= NAMED_CURVES:
        return Stroke("grey", GREY, 0.8)
    colour, dashes = COLOURS[rank % len(COLOURS)], _DASHES[rank % len(_DASHES)]
    return Stroke("named", colour, 2.8 if rank == 0 else 2.0, dashes)


def guide_stroke(label: str) -> Stroke:
    return Stroke("guide", "#56606a", 1.0, (5, 4)) if label else Stroke("guide", GREY, 1.0)
