"""HTML reports: build a `Page` from blocks, then call `render_page`. Imports matplotlib."""

from mrc_cli.analysis.report.html import render_page
from mrc_cli.analysis.report.page import (
    BarChart,
    Block,
    HeatMap,
    LineChart,
    Mark,
    Page,
    Passage,
    Section,
    Summary,
    Table,
    WordCloud,
)

__all__ = [
    "BarChart",
    "Block",
    "HeatMap",
    "LineChart",
    "Mark",
    "Page",
    "Passage",
    "Section",
    "Summary",
    "Table",
    "WordCloud",
    "render_page",
]
