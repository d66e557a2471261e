"""The corpus statistics as a report page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mrc_cli.analysis.corpus import SECTIONS, Corpus, Options, statistics
from mrc_cli.analysis.corpus.tables import build_tables
from mrc_cli.analysis.report import BarChart, Block, Page, Section, Table, WordCloud
from mrc_cli.analysis.report.html import MAX_CLOUD_WORDS
from mrc_cli.records import Record

_MAX_EXAMPLES = 10
_WORD_CLOUD_TITLES = {"context": "passages", "question": "questions", "answer": "answers"}


def build_corpus_page(corpora: Sequence[Corpus], rows: Sequence[Record]) -> Page:
    sections = []
    for name in dict.fromkeys(row["section"] for row in rows):
        word_clouds = _build_word_clouds(corpora) if name == "vocabulary" else ()
        blocks = [*word_clouds, *_build_blocks(name, rows)]
        summary = SECTIONS[name].summary
        sections.append(Section(name.capitalize(), blocks, f"{summary[0].upper()}{summary[1:]}."))
    return Page("Corpus statistics", sections, ", ".join(corpus.name for corpus in corpora))


def _build_blocks(section: str, rows: Sequence[Record]) -> Iterator[Block]:
    for table in build_tables(section, rows, _MAX_EXAMPLES):
        if table.chart_columns:
            labels = [next(iter(row.values())) for row in table.rows]
            series = {
                column: [row.get(column) for row in table.rows] for column in table.chart_columns
            }
            yield BarChart(labels, series, table.title)
        yield Table(table.rows, table.title)


def _build_word_clouds(corpora: Sequence[Corpus]) -> Iterator[WordCloud]:
    word_rows = statistics(corpora, ["vocabulary"], Options(top=MAX_CLOUD_WORDS))
    for part, name in _WORD_CLOUD_TITLES.items():
        counts: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for row in word_rows:
            if row["part"] == part:
                counts[row["source"], row["lang"]][row["word"]] = row["count"]
        for (source, lang), word_counts in counts.items():
            yield WordCloud(word_counts, f"{source}: {name}", lang)
