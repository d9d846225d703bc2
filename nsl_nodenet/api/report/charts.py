"""Where a chart's marks go, and filling the templates that draw them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import jinja2
import numpy as np
from numpy.typing import ArrayLike

PALETTE = (
    "#2a6fdb", "#e8792b", "#1f9d6b", "#d6455d", "#8659c9",
    "#c9a211", "#1aa5c4", "#d96fb8", "#8a5a3c", "#7a9a22",
)  # fmt: skip
GREY = "#aab2bf"


def colour(position: int) -> str:
    return PALETTE[position] if position < len(PALETTE) else GREY


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def from_zero(cls, title: str, high: float, least_step: float = 0.0) -> Self:
        """Up to the first round number that is at least `high`."""
        rough = max(high / 5, least_step) or 0.2
        step = next(
            step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if step >= rough
        )
        values = np.arange(max(1, np.ceil(high / step)) + 1) * step
        return cls(title, 0, values[-1], [(value, f"{value:,.6g}") for value in values])

    @classmethod
    def of_shares(cls, title: str, lowest: float = 0.0) -> Self:
        """From a round share that is at most `lowest`, up to 100%."""
        low = min(np.floor(lowest * 5) / 5, 0.8)
        return cls(title, low, 1, [(share, f"{share:.0%}") for share in np.linspace(low, 1, 5)])

    def place(self, values: ArrayLike, start: float, end: float) -> np.ndarray:
        return np.round(start + (np.asarray(values) - self.low) / (self.high - self.low) * (end - start), 1)


class Series(NamedTuple):
    """A line, dots or both. `radii` gives each point a dot of that size."""

    name: str
    colour: str
    xs: np.ndarray
    ys: np.ndarray
    radii: np.ndarray | None = None
    joined: bool = True


@dataclass(frozen=True)
class Chart:
    """Series over two axes, with optional dashed guides: the diagonal, and upright lines at `breaks`."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    diagonal: bool = False
    breaks: Sequence[float] = ()
    width: int = 420
    height: int = 260

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        if not self.x.ticks:
            return 8, 8, self.width - 8, self.height - 8
        return 48, 26, self.width - 18, self.height - 40

    def across(self, values: ArrayLike) -> np.ndarray:
        left, _, right, _ = self.frame
        return self.x.place(values, left, right)

    def up(self, values: ArrayLike) -> np.ndarray:
        _, top, _, bottom = self.frame
        return self.y.place(values, bottom, top)

    def points(self, series: Series) -> list[tuple[float, float]]:
        return list(zip(self.across(series.xs).tolist(), self.up(series.ys).tolist(), strict=True))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "thousands": "{:,}".format}
    return environment


def render(template: str, **values: Any) -> str:
    """Everything that goes in is escaped."""
    return _environment().get_template(template).render(values)
