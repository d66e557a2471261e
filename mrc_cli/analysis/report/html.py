"""Rendering of a `Page` as a single HTML file without scripts or external resources."""

import math
import re
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mrc_cli.analysis.report import charts
from mrc_cli.analysis.report.page import Page, Passage, Table, WordCloud

MAX_CLOUD_WORDS = 70
_MARK_MARGIN = 300  # characters retained on each side of a mark
_MAX_UNWRAPPED_CELL_LENGTH = 22
_NUMERIC_CELL = re.compile(r"[-+\d.,%±() ]{0,24}")


def render_page(page: Page) -> str:
    """Render `page` as an HTML document. The output is deterministic."""
    environment = Environment(
        loader=PackageLoader("mrc_cli.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    chart_indexes = count()
    environment.filters.update(
        get_class_name=lambda block: type(block).__name__,
        format_cell=_format_cell,
        classify_columns=_classify_columns,
        needs_full_width=_needs_full_width,
        arrange_cloud_words=_arrange_cloud_words,
        split_passage=_split_passage,
        draw_chart=lambda chart: charts.draw_chart(chart, next(chart_indexes)),
        get_series_colour=charts.get_series_colour,
    )
    return environment.get_template("page.html").render(page=page, half_width=charts.HALF_WIDTH)


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_format_cell(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_cell, value))
    return str(value)


def _classify_columns(table: Table) -> dict[str, str]:
    """Map column names to CSS classes. The first column labels the rows, so is never numeric."""
    css_classes: dict[str, str] = {}
    for name in dict.fromkeys(name for row in table.rows for name in row):
        cells = [_format_cell(row.get(name)) for row in table.rows]
        if css_classes and all(map(_NUMERIC_CELL.fullmatch, cells)):
            css_classes[name] = "number"
        else:
            is_long = max(map(len, cells)) > _MAX_UNWRAPPED_CELL_LENGTH
            css_classes[name] = "text" if is_long else "label"
    return css_classes


def _needs_full_width(table: Table) -> bool:
    """Estimate whether `table` is wider than half the page, assuming that its headings wrap."""
    width = 0.0
    for name in _classify_columns(table):
        texts = [*re.split("[ /]", name), *(_format_cell(row.get(name))[:80] for row in table.rows)]
        width += 1.15 * max(map(charts.estimate_text_width, texts)) + 18
    return width > charts.HALF_WIDTH - 40


def _arrange_cloud_words(cloud: WordCloud) -> list[tuple[str, int, int, str]]:
    """Return (word, frequency, font size, colour) tuples, the most frequent in the middle."""
    top_words = sorted(cloud.counts.items(), key=lambda item: -item[1])[:MAX_CLOUD_WORDS]
    if not top_words:
        return []
    min_weight, max_weight = math.sqrt(top_words[-1][1]), math.sqrt(top_words[0][1])
    words = []
    for rank, (word, frequency) in enumerate(top_words):
        scale = (math.sqrt(frequency) - min_weight) / (max_weight - min_weight or 1)
        words.append((word, frequency, round(13 + 27 * scale), charts.get_series_colour(rank % 5)))
    return words[1::2][::-1] + words[::2]


def _split_passage(passage: Passage) -> Iterator[tuple[str, str]]:
    """Split the text at mark boundaries, and yield each segment with its CSS classes."""
    text, marks = passage.text, passage.marks
    offsets = (offset for mark in marks for offset in (mark.start, mark.end))
    boundaries = {0, len(text), *(min(max(offset, 0), len(text)) for offset in offsets)}
    for start, end in pairwise(sorted(boundaries)):
        css_classes = {mark.css_class for mark in marks if mark.start <= start and end <= mark.end}
        head_length = _MARK_MARGIN if start else 0
        tail_length = _MARK_MARGIN if end < len(text) else 0
        if not head_length + tail_length:
            head_length = 3 * _MARK_MARGIN
        if css_classes or end - start <= head_length + tail_length + 40:
            yield text[start:end], " ".join(sorted(css_classes))
        else:
            yield f"{text[start : start + head_length]} […] {text[end - tail_length : end]}", ""
