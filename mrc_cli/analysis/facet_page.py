"""The HTML report page of a facet analysis."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from random import Random
from typing import Any

from mrc_cli.analysis import FACETS, report
from mrc_cli.analysis.attention import get_attention
from mrc_cli.analysis.breakdown import TOTAL_GROUP
from mrc_cli.analysis.comparison import FacetComparison
from mrc_cli.analysis.display_names import HUMAN_NAME, SCORE_NAMES, shorten_source_names
from mrc_cli.analysis.error_types import get_available_texts
from mrc_cli.analysis.facet_analysis import FacetAnalysis
from mrc_cli.analysis.paired_comparison import build_paired_table
from mrc_cli.analysis.spans import find_closest_spans
from mrc_cli.analysis.wrong_answers import NO_ANSWER_PLACEHOLDER, WrongAnswer
from mrc_cli.languages import fold_text, is_word, load_stop_words, segment_words
from mrc_cli.metrics.base import detect_scoring_language, get_predicted_text
from mrc_cli.records import Record
from mrc_cli.tasks import format_query, get_record_id

_MAX_ERROR_EXAMPLES = 40
_MAX_CHART_GROUPS = 25


def build_facet_page(
    analysis: FacetAnalysis,
    total_rows: list[Record],
    comparisons_by_facet: dict[str, list[FacetComparison]],
    wrong_answers: list[WrongAnswer],
) -> report.Page:
    """Build a page of overall scores, charts and tables by facet, attention maps and errors."""
    names = shorten_source_names(row["source"] for row in total_rows)
    has_gold = "metric" in total_rows[0]
    description = (
        "Error bars and ± show 95% bootstrap confidence intervals."
        if has_gold
        else "The records have no gold answers, so only counts are reported."
    )
    if any("human_count" in row for row in total_rows):
        description += " The human score compares each annotator with the other annotators."
    if origins := sorted({row["labels"] for row in total_rows if "labels" in row}):
        description += f" The gold answers are {', '.join(origins)}."
    sections = [report.Section("Overall", list(_iter_summaries(total_rows, names)), description)]
    if paired_table := build_paired_table(analysis):
        description = (
            f"Each reader's score minus that of {next(iter(names.values()))}, on the questions "
            "that both have, with a 95% paired bootstrap interval and a two-sided randomisation "
            "test. The p-values are not corrected for multiple comparisons."
        )
        sections.append(report.Section("Paired test", [report.Table(paired_table)], description))
    for name, comparisons in comparisons_by_facet.items():
        blocks = [block for comparison in comparisons for block in _iter_blocks(comparison)]
        description = f"{FACETS[name].summary.capitalize()}." if has_gold and name in FACETS else ""
        sections.append(report.Section(f"By {name}", blocks, description))
    if attention_records := analysis.attention_records:
        description = "Attention weights by candidate and hop, for the first records with weights."
        heat_maps = [_build_heat_map(record) for record in attention_records]
        sections.append(report.Section("Attention", heat_maps, description))
    if wrong_answers:
        sections.append(_build_error_section(wrong_answers, list(names.values())))
    return report.Page("Reader analysis", sections, ", ".join(names.values()))


def _iter_summaries(total_rows: list[Record], names: dict[str, str]) -> Iterator[report.Summary]:
    for metric_name in dict.fromkeys(row.get("metric") for row in total_rows):
        rows = [row for row in total_rows if row.get("metric") == metric_name]
        score_names = [score_name for score_name in SCORE_NAMES if score_name in rows[0]]
        heading = " / ".join(SCORE_NAMES[score_name] for score_name in score_names)
        values = {"questions": " / ".join(dict.fromkeys(f"{row['count']:,}" for row in rows))}
        entries = [(names[row["source"]], row, "") for row in rows if score_names]
        if len({row.get("human_count") for row in rows}) == 1 and "human_count" in rows[0]:
            entries.append((HUMAN_NAME, rows[0], "human_"))
        for name, row, field_prefix in entries:
            scores = (f"{row[field_prefix + score_name]:.1f}" for score_name in score_names)
            values[f"{name}, {heading}"] = " / ".join(scores)
        yield report.Summary(values, f"Metric: {metric_name}" if metric_name else "")


def _iter_blocks(comparison: FacetComparison) -> Iterator[report.Block]:
    reader_rows, groups = comparison.reader_rows, comparison.groups
    caption = f"by {comparison.title}"
    if len(groups) > _MAX_CHART_GROUPS:
        sizes = {
            group: sum(rows[group]["count"] for rows in reader_rows.values() if group in rows)
            for group in groups
        }
        groups = [group for group, _ in Counter(sizes).most_common(_MAX_CHART_GROUPS)]
        caption += f", the {_MAX_CHART_GROUPS} largest groups"

    def get_column(reader: str, field: str) -> list[Any]:
        return [reader_rows[reader].get(group, {}).get(field) for group in groups]

    if comparison.counts_only:
        series = {}
        for reader, rows in reader_rows.items():
            total = rows[TOTAL_GROUP]["count"]
            series[reader] = [100 * (count or 0) / total for count in get_column(reader, "count")]
        yield report.BarChart(groups, series, f"% of questions {caption}")
    else:
        headline = comparison.score_names[0]
        series = {reader: get_column(reader, headline) for reader in reader_rows}
        if comparison.has_human_scores:
            series[HUMAN_NAME] = get_column(comparison.best_reader, f"human_{headline}")
        intervals = {reader: get_column(reader, f"{headline}_ci") for reader in reader_rows}
        caption = f"{SCORE_NAMES.get(headline, headline)} {caption}"
        yield report.BarChart(groups, series, caption, intervals)
    yield from map(report.Table, comparison.build_tables())


def _build_heat_map(record: Record) -> report.HeatMap:
    rows = [(candidate.text, candidate.hops) for candidate in get_attention(record)]
    columns = [f"hop {number}" for number, _ in enumerate(rows[0][1], 1)]
    answer = get_predicted_text(record) or NO_ANSWER_PLACEHOLDER
    return report.HeatMap(columns, rows, f"{format_query(record)} → {answer}")


def _build_error_section(wrong_answers: list[WrongAnswer], readers: list[str]) -> report.Section:
    count = len(wrong_answers)
    indexes = sorted(Random(0).sample(range(count), min(_MAX_ERROR_EXAMPLES, count)))
    subject = "every reader" if len(readers) > 1 else "the reader"
    description = f"Questions that {subject} answers incorrectly: {count:,}. "
    if len(indexes) < count:
        description += f"A random sample of {len(indexes)} is shown; --errors writes all of them. "
    description += f"The gold answer is shaded green; the prediction of {readers[0]} is underlined."
    passages = [_build_passage(wrong_answers[index]) for index in indexes]
    return report.Section("Errors", [*_build_word_clouds(wrong_answers), *passages], description)


def _build_word_clouds(wrong_answers: list[WrongAnswer]) -> list[report.WordCloud]:
    word_counts: dict[str, Counter[str]] = defaultdict(Counter)  # by language
    for wrong_answer in wrong_answers:
        record = wrong_answer.first_record
        question, lang = record.get("question"), detect_scoring_language(record)
        if isinstance(question, str):
            for start, end in segment_words(question, lang):
                word = fold_text(question[start:end])
                if is_word(word) and not word.isdigit() and word not in load_stop_words(lang):
                    word_counts[lang][word] += 1
    caption = "Most frequent words in these questions"
    return [report.WordCloud(counts, caption, lang) for lang, counts in word_counts.items()]


def _build_passage(wrong_answer: WrongAnswer) -> report.Passage:
    record = wrong_answer.first_record
    texts = get_available_texts(record)
    gold, predicted = find_closest_spans(record, texts)
    spans = {"gold": gold, "predicted": predicted}
    documents = sorted({span.document for span in spans.values() if span}) or range(len(texts[:1]))
    text, marks = "", []
    for document in documents:
        text += "\n\n" if text else ""
        marks += [
            report.Mark(len(text) + span.start, len(text) + span.end, css_class)
            for css_class, span in spans.items()
            if span and span.document == document
        ]
        text += texts[document]
    details = [*wrong_answer.format_answers().items(), ("id", get_record_id(record))]
    lang = detect_scoring_language(record)
    return report.Passage(text, marks, format_query(record), details, lang)
