"""Scoring of predictions and their assignment to a group of each facet."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

from mrc_cli.analysis import FACETS
from mrc_cli.analysis.attention import get_attention
from mrc_cli.analysis.facets import UNKNOWN_GROUP, Facet, FacetOptions, Group
from mrc_cli.analysis.facets.field import build_field_facet, get_field_value
from mrc_cli.analysis.human_scores import average_annotator_statistics, score_annotators
from mrc_cli.analysis.spans import get_predicted_answer
from mrc_cli.errors import MrcError, RecordError, UsageError, create_unknown_name_error
from mrc_cli.evaluation.scoring import choose_metric
from mrc_cli.metrics.base import Metric, Statistics, get_predicted_text, has_metric_hint
from mrc_cli.records import Record, encode_json, get_error, get_label_origin, is_labelled
from mrc_cli.tasks import get_record_id

_MAX_ATTENTION_RECORDS = 20

log = logging.getLogger(__name__)


@dataclass(slots=True)
class QuestionOutcome:
    """One reader's result on one question."""

    key: tuple[str, str, int]  # id, question, and the count of earlier records with both
    metric: Metric
    is_official_data: bool
    label_origin: str | None
    groups: dict[str, Group] = field(default_factory=dict)  # by facet name
    statistics: Statistics | None = None  # None without gold answers
    human_statistics: Statistics | None = None
    incorrect_record: Record | None = None  # set only with `keep_records`


@dataclass
class FacetAnalysis:
    """The outcomes of all readers, and the facets that group them."""

    facets: dict[str, Facet]
    outcomes: dict[str, list[QuestionOutcome]]  # by source
    has_gold: bool
    error_count: int  # records whose prediction is an error
    attention_records: list[Record]  # the first records that have `prediction.attention`


def analyse_predictions(
    prediction_sets: Mapping[str, Iterable[Record]],
    by: Sequence[str] | None = None,
    options: FacetOptions = FacetOptions(),  # noqa: B008 (frozen)
    *,
    metric: str | None = None,
    keep_records: bool = False,
) -> FacetAnalysis:
    """Score and group each source's records in a single pass.

    Args:
        prediction_sets: Prepared records with predictions, by source.
        by: Facet names or record fields; None selects every applicable facet.
        options: The bucket edges and the length unit.
        metric: A metric name; None selects each record's default metric.
        keep_records: Whether to retain incorrect records and records with attention weights.

    Raises:
        UsageError: A name in `by` is unknown, or no facet accepts `options.edges`.
        MrcError: A source has no predictions, or lacks gold answers that are required.
    """
    facets = {
        name: FACETS[name].load()(options) if name in FACETS else build_field_facet(name, options)
        for name in (FACETS if by is None else by)
    }
    if options.edges and not any(facet.takes_edges for facet in facets.values()):
        edges = ",".join(f"{edge:.12g}" for edge in options.edges)
        raise UsageError(
            f"no selected facet accepts --buckets {edges}. Pass non-negative integers for lengths, "
            "or numbers from 0 to 1 for confidence and answer-position."
        )
    scorer = _FacetScorer(facets, metric, keep_records)
    outcomes = {name: scorer.score_source(name, rows) for name, rows in prediction_sets.items()}
    unlabelled_sources = [source for source in outcomes if outcomes[source][0].statistics is None]
    has_gold = not unlabelled_sources
    if 0 < len(unlabelled_sources) < len(outcomes):
        raise MrcError(
            f"{unlabelled_sources[0]} has no gold answers, but other inputs do. Pass --data GOLD."
        )
    all_outcomes = [outcome for source in outcomes for outcome in outcomes[source]]
    for name in list(facets):
        if name not in FACETS and name not in scorer.field_names:
            valid_names = {*FACETS, *scorer.field_names}
            error = create_unknown_name_error("facet or field", name, valid_names)
            raise UsageError(f"{error} `mrc list` describes the facets.")
        if not has_gold and facets[name].judges_prediction and by is not None:
            raise MrcError(
                f"--by {name} requires gold answers, but the records have none. Pass --data GOLD."
            )
        if all(outcome.groups[name] == UNKNOWN_GROUP for outcome in all_outcomes):
            if by is None:
                del facets[name]
            else:
                log.warning("--by %s applies to no record: all are in the group 'unknown'", name)
    if not has_gold:
        log.info("no gold answers: reporting counts only; answer facets use the predicted answer")
    return FacetAnalysis(facets, outcomes, has_gold, scorer.error_count, scorer.attention_records)


@dataclass
class _FacetScorer:
    facets: dict[str, Facet]
    metric_name: str | None
    keep_records: bool
    field_names: set[str] = field(default_factory=set)
    error_count: int = 0
    attention_records: list[Record] = field(default_factory=list)
    # Groups and human statistics that do not depend on the prediction, by question digest.
    _cache: dict[bytes, tuple[dict[str, Group], Statistics | None]] = field(default_factory=dict)

    def score_source(self, source: str, records: Iterable[Record]) -> list[QuestionOutcome]:
        """Return outcomes for the records that `mrc eval` counts, or for all if none has gold."""
        scored: list[QuestionOutcome] = []
        unscored: list[QuestionOutcome] = []
        unlabelled_errors: list[tuple[Record, QuestionOutcome]] = []
        key_counts: Counter[tuple[str, str]] = Counter()
        prediction_count = error_count = missing_count = 0
        for record in records:
            self._collect_metadata(record)
            key = get_record_id(record), str(record.get("question"))
            metric = choose_metric(record, self.metric_name)
            is_official_data = record.get("official_data") is not False
            outcome = QuestionOutcome(
                (*key, key_counts[key]), metric, is_official_data, get_label_origin(record)
            )
            key_counts[key] += 1
            has_error = get_error(record) is not None
            has_prediction = get_predicted_text(record) is not None
            prediction_count += has_prediction
            error_count += has_error
            if is_labelled(record) and metric.covers(record):
                missing_count += not (has_prediction or has_error)
                self._score_record(record, outcome)
                scored.append(outcome)
            elif has_error and not is_labelled(record):
                unlabelled_errors.append((record, outcome))
            else:
                outcome.groups = self._group_unlabelled_record(record, metric, is_scored=False)
                unscored.append(outcome)

        if not key_counts:
            raise MrcError(f"{source} has no records to analyse")
        if not prediction_count and not error_count:
            raise MrcError(
                f"no record in {source} has a 'prediction'. Pipe them through `mrc predict` first."
            )
        if not scored and not unscored:
            raise MrcError(
                f"{source} has only error lines. If it is an official {{id: answer}} file, "
                "pass --data GOLD."
            )
        for count, description in (
            (error_count, "error lines, counted as wrong" if scored else "error lines"),
            (missing_count, "questions with no prediction, counted as wrong"),
            (len(unscored) if scored else 0, "records with no gold answer, excluded"),
        ):
            if count:
                log.warning("%s: %s: %s", source, description, f"{count:,}")
        self.error_count += error_count

        # An error line must not introduce a metric: it defaults to the most frequent one.
        metrics = sorted((outcome.metric for outcome in scored), key=lambda metric: metric.name)
        metric_counts = Counter(metrics)
        for record, outcome in unlabelled_errors:
            if scored:
                if not (has_metric_hint(record) and outcome.metric in metric_counts):
                    outcome.metric = max(metric_counts, key=metric_counts.__getitem__)
                outcome.statistics = outcome.metric.statistics(record)
                outcome.incorrect_record = record if self.keep_records else None
            outcome.groups = self._group_unlabelled_record(record, outcome.metric, bool(scored))
        return (scored or unscored) + [outcome for _, outcome in unlabelled_errors]

    def _collect_metadata(self, record: Record) -> None:
        field_paths = (name for name in self.facets if get_field_value(record, name) is not None)
        self.field_names.update(record, field_paths)
        has_capacity = len(self.attention_records) < _MAX_ATTENTION_RECORDS
        if self.keep_records and has_capacity and get_attention(record):
            self.attention_records.append(record)

    def _score_record(self, record: Record, outcome: QuestionOutcome) -> None:
        metric = outcome.metric
        gold_fields = {name: value for name, value in record.items() if name != "prediction"}
        digest = blake2b(encode_json(gold_fields, default=repr), digest_size=16).digest()
        if digest not in self._cache:
            human_statistics = average_annotator_statistics(score_annotators(record, metric))
            groups = self._group_record(record, metric, reads_prediction=False)
            self._cache[digest] = groups, human_statistics or None
        groups, outcome.human_statistics = self._cache[digest]
        outcome.groups = groups | self._group_record(record, metric, reads_prediction=True)
        outcome.statistics = metric.statistics(record)
        if self.keep_records and not metric.is_right(outcome.statistics):
            outcome.incorrect_record = record

    def _group_record(
        self, record: Record, metric: Metric, reads_prediction: bool
    ) -> dict[str, Group]:
        return {
            name: _apply_facet(facet, record, metric)
            for name, facet in self.facets.items()
            if facet.reads_prediction == reads_prediction
        }

    def _group_unlabelled_record(
        self, record: Record, metric: Metric, is_scored: bool
    ) -> dict[str, Group]:
        """Group a record, substituting the predicted answer for the gold answer."""
        substituted_record = {**record, "answers": [get_predicted_answer(record)]}
        groups = {}
        for name, facet in self.facets.items():
            lacks_answer = facet.reads_answer and get_predicted_text(record) is None
            if lacks_answer or (facet.judges_prediction and not is_scored):
                groups[name] = UNKNOWN_GROUP
            else:
                facet_input = substituted_record if facet.reads_answer else record
                groups[name] = _apply_facet(facet, facet_input, metric)
        return groups


def _apply_facet(facet: Facet, record: Record, metric: Metric) -> Group:
    try:
        return facet.group(record, metric)
    except RecordError:
        return UNKNOWN_GROUP
