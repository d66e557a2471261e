"""Selection of the questions that every reader answers incorrectly."""

import logging
from dataclasses import dataclass

from mrc_cli.analysis.display_names import shorten_source_names
from mrc_cli.analysis.error_types import classify_error
from mrc_cli.analysis.facet_analysis import FacetAnalysis, QuestionOutcome
from mrc_cli.errors import MrcError
from mrc_cli.metrics.base import get_predicted_text
from mrc_cli.records import Record, get_error, get_gold_answers, is_labelled
from mrc_cli.tasks import format_query, get_record_id

NO_ANSWER_PLACEHOLDER = "(no answer)"

log = logging.getLogger(__name__)


@dataclass
class WrongAnswer:
    """A question that every reader answers incorrectly."""

    records: dict[str, Record]  # by source
    outcome: QuestionOutcome  # of the first source

    @property
    def first_record(self) -> Record:
        return next(iter(self.records.values()))

    def to_record(self, facet_names: list[str]) -> Record:
        """Return the first source's record, with `other_predictions` and `facet_groups`."""
        record = dict(self.first_record)
        _, *other_sources = self.records
        if other_sources:
            record["other_predictions"] = {
                source: self.records[source].get("prediction") for source in other_sources
            }
        if facet_names:
            record["facet_groups"] = {name: self.outcome.groups[name].label for name in facet_names}
        return record

    def to_table_row(self, facet_names: list[str]) -> Record:
        """Return the id, question, answers and facet groups as display text."""
        record = self.first_record
        row = {"id": get_record_id(record), "question": format_query(record)}
        groups = {f"by {name}": self.outcome.groups[name].label for name in facet_names}
        return row | self.format_answers() | groups

    def format_answers(self) -> dict[str, str]:
        """Format the gold answers, and each reader's prediction with its error type."""
        gold_texts = dict.fromkeys(answer["text"] for answer in get_gold_answers(self.first_record))
        placeholder = NO_ANSWER_PLACEHOLDER if is_labelled(self.first_record) else ""
        cells = {"gold": " | ".join(gold_texts) or placeholder}
        for source, name in shorten_source_names(self.records).items():
            record = self.records[source]
            text = get_predicted_text(record)
            if text is None:
                text = f"({get_error(record) or 'no prediction'})"
            column = "predicted" if len(self.records) == 1 else f"{name} predicted"
            error_type = classify_error(record, self.outcome.metric)
            cells[column] = f"{text or NO_ANSWER_PLACEHOLDER} [{error_type}]"
        return cells


def find_wrong_answers(analysis: FacetAnalysis) -> list[WrongAnswer]:
    """Return the questions that every reader answers incorrectly, in the first source's order.

    `analysis` must have been computed with `keep_records=True`.
    """
    outcomes_by_source = {
        source: {outcome.key: outcome for outcome in outcomes}
        for source, outcomes in analysis.outcomes.items()
    }
    common_keys = _find_common_keys(analysis)
    if excluded_count := len(set().union(*outcomes_by_source.values()) - common_keys):
        log.warning("questions missing from an input, excluded: %s", f"{excluded_count:,}")
    wrong_answers = []
    for outcome in next(iter(analysis.outcomes.values())):
        if outcome.key in common_keys:
            records = {
                source: record
                for source, outcomes in outcomes_by_source.items()
                if (record := outcomes[outcome.key].incorrect_record)
            }
            if len(records) == len(outcomes_by_source):
                wrong_answers.append(WrongAnswer(records, outcome))
    return wrong_answers


def check_comparable(analysis: FacetAnalysis) -> None:
    """Raise `MrcError` unless the sources have gold answers and a question in common."""
    if not analysis.has_gold:
        raise MrcError(
            "--errors requires gold answers, but the records have none. Pass --data GOLD."
        )
    if not _find_common_keys(analysis):
        raise MrcError(
            "the inputs have no question in common: their 'id' or 'question' fields differ. "
            "Pass predictions for the same data set."
        )


def _find_common_keys(analysis: FacetAnalysis) -> set[tuple[str, str, int]]:
    key_sets = [{outcome.key for outcome in outcomes} for outcomes in analysis.outcomes.values()]
    return set.intersection(*key_sets)
