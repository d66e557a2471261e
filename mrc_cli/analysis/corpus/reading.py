"""Corpus loading. The offset repairs that loading makes are recorded for the `problems` section."""

from collections.abc import Iterator
from pathlib import Path

from mrc_cli.analysis.corpus.corpus import Corpus, RepairedRecord
from mrc_cli.datasets import load
from mrc_cli.datasets.report import Finding, Report
from mrc_cli.evaluation.prediction_files import get_source_name
from mrc_cli.records import Record

_REASONS = {Finding.WRONG_OFFSET: "wrong-offset", Finding.TEXT_MISMATCH: "spelled-otherwise"}


class _RepairReport(Report):
    """Collects the repairs since the previous record. `Corpus` reports invalid records itself."""

    def __init__(self) -> None:
        super().__init__()
        self.reasons: list[str] = []

    def add_finding(self, finding: Finding, example: str, count: int = 1) -> None:
        if finding in _REASONS:
            self.reasons.append(_REASONS[finding])
        if finding is not Finding.INVALID_RECORD:
            super().add_finding(finding, example, count)

    def attach_reasons(self, record: Record) -> Record | RepairedRecord:
        reasons, self.reasons = tuple(self.reasons), []
        return RepairedRecord(record, reasons) if reasons else record


def read_corpora(
    sources: list[str | Path], *, lang: str | None = None, encoding: str = "utf-8"
) -> list[Corpus]:
    """Load every split of each source. All sources are resolved before any is read.

    Args:
        sources: Data set names, files, directories, or `-` for stdin.
        lang: The language code of the records, as for `mrc_cli.load`. None detects it.
        encoding: The character encoding of text files.

    Returns:
        One corpus per source, to pass to `statistics`.

    Raises:
        MrcError: A source does not exist, cannot be read, or has no records.
    """
    records_by_source = {
        get_source_name(source): _load_records(source, lang, encoding) for source in sources
    }
    return [Corpus(name, records) for name, records in records_by_source.items()]


def _load_records(
    source: str | Path, lang: str | None, encoding: str
) -> Iterator[Record | RepairedRecord]:
    report = _RepairReport()
    records = load(source, splits=None, lang=lang, encoding=encoding, report=report)
    return map(report.attach_reasons, records)
