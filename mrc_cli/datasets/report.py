"""Counts of the defects that were detected and repaired while loading."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from enum import Enum
from typing import TYPE_CHECKING

from mrc_cli.datasets.formats.layout import SkippedSheet
from mrc_cli.errors import MrcError

if TYPE_CHECKING:
    import sqlite3

log = logging.getLogger(__name__)

_MAX_EXAMPLES = 3
_SHEET_HINT = "Name its columns 'question' and 'context', or hide the sheet"
_MAX_IDS_IN_MEMORY = 50_000


class Finding(Enum):
    """A category of finding: its description, the action taken and whether it is a defect."""

    OFFSET_INFERRED = "answers with no offset", "located", False
    AMBIGUOUS = "answers with no offset that occur several times", "kept without one", False
    WRONG_OFFSET = "answers with a wrong offset", "moved", True
    TEXT_MISMATCH = (
        "answers whose spaces, line ends or accents differ from the text",
        "matched",
        True,
    )
    NOT_IN_TEXT = "answers that are not in the text", "kept for scoring only", True
    UNLABELLED = "unlabelled questions", "kept", False
    REPEATED_ID = "repeated ids", "every record kept", True
    INVALID_RECORD = "records that cannot be used", "marked with an error", True

    def __init__(self, description: str, action: str, is_defect: bool) -> None:
        self.description, self.action, self.is_defect = description, action, is_defect


class Report:
    """Counts findings in constant memory. If `strict`, the first defect raises `MrcError`."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        self.counts: Counter[Finding] = Counter()
        self._examples: dict[Finding, list[str]] = defaultdict(list)
        self._ids: list[str] = []
        self._database: sqlite3.Connection | None = None

    def add_finding(self, finding: Finding, example: str, count: int = 1) -> None:
        """Count `count` occurrences of `finding`. `example` identifies a record in the summary."""
        if self.strict and finding.is_defect:
            raise MrcError(f"--strict rejects {finding.description}; the first is {example}")
        self.counts[finding] += count
        examples = self._examples[finding]
        if len(examples) < _MAX_EXAMPLES and example not in examples:
            examples.append(example)

    def report_skipped_sheets(self, source_name: str, sheets: list[SkippedSheet]) -> None:
        """Log the skipped sheets of one workbook. With `strict`, a skipped table is an error."""
        if self.strict and (tables := [sheet.description for sheet in sheets if sheet.is_table]):
            raise MrcError(f"--strict rejects skipped sheets: {'; '.join(tables)}. {_SHEET_HINT}")
        for description, is_table in sheets:
            if is_table:
                log.warning("%s: skipped sheet %s. %s", source_name, description, _SHEET_HINT)
            else:
                log.info("%s: skipped sheet %s", source_name, description)

    def add_id(self, record_id: str) -> None:
        """Store a record id for duplicate detection."""
        self._ids.append(record_id)
        if len(self._ids) >= _MAX_IDS_IN_MEMORY:
            self._flush_ids()

    def log_summary(self) -> None:
        """Log one line per category of finding."""
        for record_id, count in self._iter_duplicate_ids():
            self.add_finding(Finding.REPEATED_ID, record_id, count - 1)
        for finding in filter(self.counts.__contains__, Finding):
            log.log(
                logging.WARNING if finding is Finding.INVALID_RECORD else logging.INFO,
                "%s: %s, %s (such as %s)",
                finding.description,
                f"{self.counts[finding]:,}",
                finding.action,
                "; ".join(self._examples[finding]),
            )

    def _flush_ids(self) -> "sqlite3.Connection":
        import sqlite3

        if self._database is None:
            # An empty name creates a temporary file that is deleted on close.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute("create table ids (id text)")
        self._database.executemany("insert into ids values (?)", zip(self._ids))
        self._ids.clear()
        return self._database

    def _iter_duplicate_ids(self) -> Iterator[tuple[str, int]]:
        if self._database is None:
            yield from (pair for pair in Counter(self._ids).items() if pair[1] > 1)
            return
        with closing(self._flush_ids()) as database:
            yield from database.execute("select id, count(*) n from ids group by id having n > 1")
