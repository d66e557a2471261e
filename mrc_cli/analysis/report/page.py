"""The data model of a report. Strings are unescaped text; rendering escapes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Summary:
    """Key values in large type, by label."""

    values: Mapping[str, Any]
    caption: str = ""


@dataclass
class Table:
    """A table with a column for each field that occurs in `rows`."""

    rows: Sequence[Mapping[str, Any]]
    caption: str = ""


@dataclass
class BarChart:
    """A grouped bar chart. `series` and `intervals` have an entry for each label; None omits it."""

    labels: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    caption: str = ""
    intervals: Mapping[str, Sequence[Sequence[float] | None]] = field(default_factory=dict)


@dataclass
class LineChart:
    """A line chart of (x, y) points, by series name."""

    series: Mapping[str, Sequence[tuple[float, float]]]
    caption: str = ""
    x_label: str = ""


@dataclass
class HeatMap:
    """A shaded table. Each row is a label and its weights in the range [0, 1]."""

    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[float]]]
    caption: str = ""


@dataclass
class WordCloud:
    """Words in font sizes that scale with their counts."""

    counts: Mapping[str, int]
    caption: str = ""
    lang: str = ""  # the HTML `lang` attribute, which selects regional glyph variants


@dataclass
class Mark:
    """A highlighted range of code points in a `Passage`."""

    start: int
    end: int
    css_class: str = "gold"  # "gold" or "predicted"


@dataclass
class Passage:
    """A text with marks, which may overlap. Long unmarked segments are elided."""

    text: str
    marks: Sequence[Mark] = ()
    caption: str = ""  # such as the question
    details: Sequence[tuple[str, str]] = ()  # (label, text) pairs shown below the text
    lang: str = ""


Block = Summary | Table | BarChart | LineChart | HeatMap | WordCloud | Passage


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]
    description: str = ""


@dataclass
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: str = ""
