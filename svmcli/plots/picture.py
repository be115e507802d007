"""A picture as plain data, in the coordinates of its axes."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from svmcli.kernels.features import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes differ as well,
# and six colours with five shapes give thirty classes a look of their own.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
SHAPES = ("circle", "triangle", "square", "diamond", "wedge")
GREY = "#808080"
LONGEST_NAME = 28
BREAK = np.full((1, 2), np.nan)
ROOM = 0.07  # of the values' range, left free at each end of an axis
MOST_TICKS = 8

Stroke = Literal["solid", "dashed", "thin", "faint"]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()

    @staticmethod
    def around(label: str, *values: Array | Sequence[float], whole: bool = False) -> Axis:
        """An axis that holds these values, with ticks at round numbers."""
        joined = np.concatenate([np.ravel(part) for part in values])
        low, high = float(joined.min()), float(joined.max())
        room = max(ROOM * (high - low), 1e-12 * abs(high))  # more than rounding would lose
        if low == high:
            room = max(abs(high) / 10, 1)
        low, high = low - room, high + room
        return Axis(label, low, high, _round_ticks(low, high, whole))

    def steps(self, count: int) -> Array:
        return np.linspace(self.low, self.high, count)


@dataclass(frozen=True)
class Group:
    """A class, as the legend shows it."""

    name: str
    colour: str
    shape: str

    @staticmethod
    def each(names: Sequence[str]) -> tuple[Group, ...]:
        return tuple(
            Group(name, COLOURS[number % len(COLOURS)], SHAPES[number % len(SHAPES)])
            for number, name in enumerate(short_names(names))
        )


@dataclass(frozen=True, eq=False)
class Dots:
    """Rows in the order to draw them, which is shuffled so that no class hides another."""

    xy: Array = field(default_factory=lambda: np.empty((0, 2)))
    group: Array = field(default_factory=lambda: np.empty(0, int))
    ringed: Array = field(default_factory=lambda: np.empty(0, bool))


@dataclass(frozen=True, eq=False)
class Line:
    name: str  # for the legend, unless empty
    stroke: Stroke
    xy: Array  # a row of NaN lifts the pen
    colour: str | None = None  # None for the stroke's own


@dataclass(frozen=True, eq=False)
class Area:
    """A tint. The terminal has none, so a picture must not depend on it."""

    colour: str
    outlines: list[Array]  # closed; a hole runs the other way round


@dataclass(frozen=True)
class Note:
    x: float
    y: float
    text: str


@dataclass(frozen=True, eq=False)
class Placing:
    """Where a row falls: `matrix` times (its value in each of `columns`, score, margin, label, 1).

    The score is that of the first decision function.
    """

    columns: tuple[int, ...]  # positions among the numeric columns
    matrix: Array

    @staticmethod
    def of(x: int | str, y: int | str) -> Placing:
        """Each axis shows a numeric column, or "score", "margin" or "label".

        In regression the margin is the residual.
        """
        columns = tuple(axis for axis in (x, y) if isinstance(axis, int))
        quantities = (*columns, "score", "margin", "label", None)
        picks = [[float(axis == quantity) for quantity in quantities] for axis in (x, y)]
        return Placing(columns, np.array(picks))


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    x: Axis
    y: Axis
    caption: str  # says what the view is, and what it leaves out
    lines: tuple[Line, ...]
    groups: tuple[Group, ...] = ()
    dots: Dots = field(default_factory=Dots)
    areas: tuple[Area, ...] = ()
    notes: tuple[Note, ...] = ()
    point: Note | None = None
    placing: Placing | None = None

    @property
    def framed(self) -> bool:
        return bool(self.x.ticks)

    def reworded(self, change: Callable[[str], str]) -> Picture:
        """The same picture with every text passed through `change`."""

        def axis(old: Axis) -> Axis:
            ticks = tuple((place, change(text)) for place, text in old.ticks)
            return replace(old, label=change(old.label), ticks=ticks)

        return replace(
            self,
            title=change(self.title),
            x=axis(self.x),
            y=axis(self.y),
            caption=change(self.caption),
            groups=tuple(replace(group, name=change(group.name)) for group in self.groups),
            notes=tuple(replace(note, text=change(note.text)) for note in self.notes),
            point=self.point and replace(self.point, text=change(self.point.text)),
        )


def strokes(parts: Sequence[Array]) -> Array:
    """Separate runs of points as one line."""
    return np.vstack([np.empty((0, 2)), *(np.vstack([part, BREAK]) for part in parts)])


def shortened(name: str) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    if len(name) <= LONGEST_NAME:
        return name
    half = LONGEST_NAME // 2
    return f"{name[: half - 1]}…{name[-half:]}"


def short_names(names: Sequence[str]) -> list[str]:
    """Each name shortened, unless it would then look like another."""
    uses = Counter(map(shortened, names))
    return [shortened(name) if uses[shortened(name)] == 1 else name for name in names]


def _round_ticks(low: float, high: float, whole: bool) -> tuple[tuple[float, str], ...]:
    """At multiples of 1, 2 or 5 times a power of ten, with enough digits to tell them apart."""
    least = (high - low) / MOST_TICKS
    if whole:
        least = max(least, 1)
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    digits = max(6, math.ceil(math.log10(max(-low, high))) - power + 1)
    places = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return tuple((place, f"{place:.{digits}g}") for place in places)
