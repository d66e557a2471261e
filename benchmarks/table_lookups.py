"""Score single-cell lookups in TAT-QA's tables, written as documents of each format.

    python benchmarks/table_lookups.py [--split test|tuning] [--formats md html docx pdf]

A document has one table, with its first row marked as the header, and then the table's paragraphs.
Tables at even indexes were used for tuning; the test split is the others.
"""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

import orjson
from common import MODEL, print_table

from mrc_cli import Reader
from mrc_cli.inference.model_selection import open_named_engine
from mrc_cli.runtimes.score_cache import CachingRuntime

SPLITS = ("tuning", "test")
_OPENXML = "http://schemas.openxmlformats.org"


class Sample(NamedTuple):
    rows: list[list[str]]
    paragraphs: list[str]
    answers: dict[str, str]  # by question


def iter_samples(split: str) -> Iterator[Sample]:
    """Yield the tables that have a span question whose answer is one whole data cell."""
    entries = orjson.loads(Path(os.environ["MRC_DATA_DIR"], "tatqa", "dev.json").read_bytes())
    for entry in entries[SPLITS.index(split) :: 2]:
        rows = entry["table"]["table"]
        cells = {cell.strip() for row in rows[1:] for cell in row[1:]}
        answers = {
            question["question"]: question["answer"][0]
            for question in entry["questions"]
            if question["answer_type"] == "span"
            and not question["req_comparison"]
            and question["answer_from"] != "text"
            and question["answer"][0].strip() in cells
        }
        if answers:
            yield Sample(rows, [paragraph["text"] for paragraph in entry["paragraphs"]], answers)


def write_markdown(sample: Sample, path: Path) -> None:
    header, *body = sample.rows
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
    path.write_text("\n\n".join(["\n".join(lines), *sample.paragraphs]))


def format_elements(template: str, texts: Sequence[str]) -> str:
    return "".join(template.format(escape(text)) for text in texts)


def write_html(sample: Sample, path: Path) -> None:
    rows = "".join(
        f"<tr>{format_elements('<td>{}</td>' if index else '<th>{}</th>', row)}</tr>"
        for index, row in enumerate(sample.rows)
    )
    paragraphs = format_elements("<p>{}</p>", sample.paragraphs)
    path.write_text(f'<!DOCTYPE html><meta charset="utf-8"><table>{rows}</table>{paragraphs}')


def write_docx(sample: Sample, path: Path) -> None:
    paragraph = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
    cell = f"<w:tc>{paragraph}</w:tc>"
    rows = "".join(f"<w:tr>{format_elements(cell, row)}</w:tr>" for row in sample.rows)
    with ZipFile(path, "w") as archive:
        archive.writestr(
            "_rels/.rels",
            f'<Relationships xmlns="{_OPENXML}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{_OPENXML}/officeDocument/2006/relationships/officeDocument" '
            'Target="word/document.xml"/></Relationships>',
        )
        archive.writestr(
            "word/document.xml",
            f'<w:document xmlns:w="{_OPENXML}/wordprocessingml/2006/main"><w:body><w:tbl>{rows}'
            f"</w:tbl>{format_elements(paragraph, sample.paragraphs)}</w:body></w:document>",
        )


def write_pdf(sample: Sample, path: Path) -> None:
    """Write a ruled table, whose long cells wrap and which may continue on a second page."""
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.platypus import Paragraph, SimpleDocTemplate, Spacer, Table

    style = ParagraphStyle("body", fontSize=8, leading=10, spaceAfter=8)
    rows = [[Paragraph(escape(cell), style) for cell in row] for row in sample.rows]
    data_column_count = len(rows[0]) - 1
    widths = [150, *[370 / data_column_count] * data_column_count]
    table = Table(rows, widths, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")])
    paragraphs = [Paragraph(escape(text), style) for text in sample.paragraphs]
    document = SimpleDocTemplate(str(path), leftMargin=30, rightMargin=30)
    document.build([table, Spacer(0, 12), *paragraphs])


WRITERS = {"md": write_markdown, "html": write_html, "docx": write_docx, "pdf": write_pdf}


def normalise_answer(text: str | None) -> str:
    """Keep the letters, digits and inner points."""
    return re.sub(r"[^\w.]|_", "", (text or "").lower()).strip(".")


def score_format(reader: Reader, samples: Sequence[Sample], suffix: str) -> dict[str, object]:
    results = []
    with TemporaryDirectory() as directory:
        for index, sample in enumerate(samples):
            path = Path(directory, str(index), f"report.{suffix}")
            path.parent.mkdir()
            WRITERS[suffix](sample, path)
            records = [{"question": question} for question in sample.answers]
            for output in reader.predict(records, docs=path):
                results.append((output["prediction"]["text"], sample.answers[output["question"]]))
    correct_count = sum(normalise_answer(text) == normalise_answer(gold) for text, gold in results)
    return {
        "format": suffix,
        "questions": len(results),
        "correct": f"{correct_count / len(results):.1%}",
        "abstentions": sum(text is None for text, _ in results),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    arguments = parser.parse_args()
    samples, engine = list(iter_samples(arguments.split)), open_named_engine(MODEL, exact=False)
    # Formats that give the same text share their windows' scores.
    with Reader(replace(engine, runtime=CachingRuntime(engine.runtime))) as reader:
        print_table([score_format(reader, samples, suffix) for suffix in arguments.formats])


if __name__ == "__main__":
    main()
