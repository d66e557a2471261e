"""Bar and line charts, drawn with matplotlib as inline SVG.

Text is emitted as `<text>` elements that the browser renders with its own fonts. Text widths are
therefore estimated, and margins are fixed. All lengths are CSS pixels (matplotlib's points).
"""

import io
import re
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import combining, east_asian_width
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mrc_cli.analysis.report.page import BarChart, LineChart

HALF_WIDTH, FULL_WIDTH = 540, 1120
_LEFT_MARGIN = 52
_LABEL_COLUMN_WIDTH = 190
_CHARACTER_WIDTH = 6.6  # the mean for Latin text at font size 12

_PALETTE = ("#3573c4", "#e08a2b", "#2a9d8a", "#8a6cc0", "#cf5570", "#7f8c9b", "#8c9a2b", "#9c6b4a")
_TEXT_COLOUR, _MUTED_COLOUR, _GRID_COLOUR = "#1c2430", "#616c7c", "#e2e6ec"
# The SVG uses these variables of style.css in place of the colours, to support dark mode.
_CSS_VARIABLES = {_TEXT_COLOUR: "--text", _MUTED_COLOUR: "--muted", _GRID_COLOUR: "--border"}
_RC_PARAMS = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 12,
    "axes.axisbelow": True,
    "grid.color": _GRID_COLOUR,
    "grid.linewidth": 1,
    "lines.solid_capstyle": "butt",
}
_VALUE_LABEL_STYLE = {"size": 10, "color": _MUTED_COLOUR}
# Line breaks, and the characters that XML or UTF-8 cannot represent.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class InlineSvg(NamedTuple):
    """The size and children of an `<svg>` element."""

    width: int
    height: int
    elements: list[ElementTree.Element]


class _Canvas:
    """A figure with one set of axes, and tooltips for its artists."""

    def __init__(self, width: int, height: int, margins: tuple[int, int, int, int]) -> None:
        """Create the figure. `margins` are in CSS order: top, right, bottom, left."""
        top, right, bottom, left = margins
        self.width, self.height = width, height
        self.figure = Figure(figsize=(width / 72, height / 72), dpi=72)
        self.figure.subplots_adjust(
            left / width, bottom / height, 1 - right / width, 1 - top / height
        )
        self.axes = self.figure.add_subplot(frame_on=False, xticks=[], yticks=[])
        self.axes.tick_params(length=0, pad=8, labelcolor=_MUTED_COLOUR)
        self._tooltips: dict[str, str] = {}  # by SVG id

    def add_tooltip(self, artist: Artist, text: str) -> None:
        element_id = f"tooltip-{len(self._tooltips)}"
        artist.set_gid(element_id)
        self._tooltips[element_id] = text

    def add_label(
        self, text: str, point: tuple[float, float], offset: tuple[float, float], **style: Any
    ) -> Artist:
        """Draw one line of text, `offset` pixels from the data coordinates `point`."""
        style = {"color": _TEXT_COLOUR, "textcoords": "offset points", **style}
        text = _UNPRINTABLE.sub(" ", text)
        return self.axes.annotate(text, point, offset, annotation_clip=False, **style)

    def scale_axis(self, name: str, values: Sequence[float], grid: bool = True) -> None:
        """Set the limits and ticks of axis "x" or "y" to cover `values`."""
        ticks = compute_ticks(values)
        axis = self.axes.xaxis if name == "x" else self.axes.yaxis
        axis.set_ticks(ticks, [_format_number(tick) for tick in ticks])
        axis.grid(grid)
        self.axes.set(**{f"{name}lim": (ticks[0], ticks[-1])})

    def export_svg(self) -> InlineSvg:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from", UserWarning)
            self.figure.savefig(buffer, format="svg", transparent=True)
        # Other children of the root are metadata, clip paths and a document-wide style sheet.
        groups = ElementTree.fromstring(buffer.getvalue()).findall("{*}g")
        for element in [element for group in groups for element in group.iter()]:
            self._adapt_to_html(element)
        return InlineSvg(self.width, self.height, groups)

    def _adapt_to_html(self, element: ElementTree.Element) -> None:
        element.tag = _strip_namespace(element.tag)
        element.attrib = {_strip_namespace(name): value for name, value in element.items()}
        element.attrib.pop("clip-path", None)
        # Group ids repeat in every chart, and nothing refers to them.
        if element.tag == "g" and (tooltip := self._tooltips.get(element.attrib.pop("id", ""))):
            ElementTree.SubElement(element, "title").text = tooltip
        if style := element.get("style"):
            style = re.sub(r"font-family:[^;]*;? ?", "", style)
            for colour, variable in _CSS_VARIABLES.items():
                style = style.replace(colour, f"var({variable})")
            element.set("style", style)


def draw_chart(chart: BarChart | LineChart, index: int) -> InlineSvg:
    """Draw `chart`. `index` must be unique within a page, as it seeds the SVG element ids."""
    # "default" overrides the user's matplotlibrc.
    with matplotlib.style.context(["default", {**_RC_PARAMS, "svg.hashsalt": str(index)}]):
        canvas = _draw_bar_chart(chart) if isinstance(chart, BarChart) else _draw_line_chart(chart)
        return canvas.export_svg()


def get_series_colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def compute_ticks(values: Sequence[float]) -> list[float]:
    """Compute about five round tick values whose range covers `values`."""
    low, high = min(values, default=0), max(values, default=0)
    if low == high:
        low, high = (low - 1 if low else 0), high + 1
    return [float(tick) for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)]


def estimate_text_width(text: str) -> float:
    """Estimate the rendered width of `text` at font size 12."""
    columns = sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in text)
    return _CHARACTER_WIDTH * columns


def _draw_line_chart(chart: LineChart) -> _Canvas:
    canvas = _Canvas(HALF_WIDTH, 260, (16, 24, 48, _LEFT_MARGIN))
    for index, (name, points) in enumerate(chart.series.items()):
        colour = get_series_colour(index)
        canvas.axes.plot(*zip(*sorted(points), strict=True), color=colour, linewidth=2)
        for x, y in points:
            [marker] = canvas.axes.plot(x, y, "o", color=colour)
            canvas.add_tooltip(marker, f"{name} at {_format_number(x)}: {_format_number(y)}")
    all_points = [point for points in chart.series.values() for point in points]
    canvas.scale_axis("x", [x for x, _ in all_points], grid=False)
    canvas.scale_axis("y", [y for _, y in all_points])
    canvas.add_label(chart.x_label, (0.5, 0), (0, -40), xycoords="axes fraction", ha="center")
    return canvas


def _draw_bar_chart(chart: BarChart) -> _Canvas:
    """Draw vertical bars if the labels fit below them, and horizontal bars otherwise."""
    for width, min_bar_width in ((HALF_WIDTH, 26), (FULL_WIDTH, 13)):
        group_width = (width - _LEFT_MARGIN) / max(len(chart.labels), 1)
        wrapped_labels = [_wrap_label(label, group_width - 4) for label in chart.labels]
        if group_width >= min_bar_width * len(chart.series) and all(wrapped_labels):
            canvas = _Canvas(width, 250, (16, 0, 38, _LEFT_MARGIN))
            canvas.axes.set_xlim(-0.5, max(len(chart.labels), 1) - 0.5)
            # One artist for each line: matplotlib omits `text-anchor` from multi-line text.
            for index, lines in enumerate(wrapped_labels):
                for line_index, line in enumerate(lines):
                    style = {"xycoords": ("data", "axes fraction"), "ha": "center"}
                    canvas.add_label(line, (index, 0), (0, -16 - 14 * line_index), **style)
            bar_width = min(44, 0.82 * group_width / max(len(chart.series), 1))
            _draw_bars(canvas, chart, bar_width, group_width, is_vertical=True)
            return canvas

    bar_height = 14
    group_height = bar_height * len(chart.series) + 8
    height = group_height * len(chart.labels) + 24
    canvas = _Canvas(HALF_WIDTH, height, (0, 44, 22, _LABEL_COLUMN_WIDTH))
    canvas.axes.set_ylim(max(len(chart.labels), 1) - 0.5, -0.5)
    for index, label in enumerate(chart.labels):
        text = _truncate_label(label, _LABEL_COLUMN_WIDTH - 12)
        style = {"xycoords": ("axes fraction", "data"), "ha": "right"}
        canvas.add_tooltip(canvas.add_label(text, (0, index), (-8, -4), **style), label)
    _draw_bars(canvas, chart, bar_height, group_height, is_vertical=False)
    return canvas


def _draw_bars(
    canvas: _Canvas, chart: BarChart, bar_size: float, group_size: float, is_vertical: bool
) -> None:
    """Draw the bars, their error bars and value labels, and the value axis.

    `bar_size` and `group_size` are measured along the category axis.
    """
    axes = canvas.axes
    draw_bar, draw_interval = (axes.bar, axes.vlines) if is_vertical else (axes.barh, axes.hlines)
    plotted_values = [0.0]
    for series_index, (name, values) in enumerate(chart.series.items()):
        offset = (series_index - (len(chart.series) - 1) / 2) * bar_size / group_size
        colour = get_series_colour(series_index)
        for index, value in enumerate(values):
            if value is None:
                continue
            position = index + offset
            [bar] = draw_bar(position, value, (bar_size - 2) / group_size, color=colour)
            canvas.add_tooltip(bar, f"{name}, {chart.labels[index]}: {_format_number(value)}")
            interval = (chart.intervals[name][index] if name in chart.intervals else None) or ()
            if interval:
                draw_interval(position, interval[0], interval[1], color=_TEXT_COLOUR, linewidth=1.2)
            plotted_values += [value, *interval]
            text, end = _format_rounded_number(value), max(0, value, *interval)
            if not is_vertical:
                canvas.add_label(text, (end, position), (4, -3.5), **_VALUE_LABEL_STYLE)
            elif 5.6 * len(text) <= bar_size:
                canvas.add_label(text, (position, end), (0, 4), ha="center", **_VALUE_LABEL_STYLE)
    canvas.scale_axis("y" if is_vertical else "x", plotted_values)


def _wrap_label(label: str, max_width: float) -> list[str]:
    """Wrap `label` to at most two lines of `max_width`; return no lines if it does not fit."""
    max_length = max(int(max_width / _CHARACTER_WIDTH), 1)
    lines = textwrap.wrap(label, max_length, break_long_words=False) or [""]
    return lines if len(lines) <= 2 and max(map(estimate_text_width, lines)) <= max_width else []


def _truncate_label(label: str, max_width: float) -> str:
    prefix = label[:100]
    while estimate_text_width(prefix) > max_width:
        prefix = prefix[:-1]
    return label if prefix == label else f"{prefix[:-1]}…"


def _strip_namespace(name: str) -> str:
    return name.rpartition("}")[2]


def _format_number(value: float) -> str:
    return f"{value:z,.3f}".rstrip("0").rstrip(".")


def _format_rounded_number(value: float) -> str:
    return _format_number(round(value, 0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2))
