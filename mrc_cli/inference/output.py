"""Prediction options, and the conversion of ranked spans to a prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from mrc_cli.datasets import is_always_answerable
from mrc_cli.decoding.confidence import compute_answerable_probability, compute_correct_probability
from mrc_cli.errors import UsageError
from mrc_cli.inference.ranking import SpanAccumulator
from mrc_cli.records import Candidate, Citation, ErrorRecord, Prediction, Record, Span
from mrc_cli.settings import Calibration

if TYPE_CHECKING:
    from mrc_cli.retrieval.collection import Collection

_DEFAULT_MAX_PASSAGES = 30  # for a collection; a record's text has no default limit


@dataclass(frozen=True)
class PredictOptions:
    """The validated options of `Reader.predict`."""

    top_k: int = 1
    always_answer: bool = False
    min_confidence: float = 0.0
    read_all: bool = False
    max_passages: int | None = None
    docs: "Collection | None" = None
    each: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        for name, value in (("top_k", self.top_k), ("max_passages", self.max_passages)):
            if value is not None and value < 1:
                raise UsageError(f"invalid {name}: {value}. It must be at least 1.")
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(
                f"invalid --min-confidence: {self.min_confidence}. It must be from 0 to 1."
            )
        if self.always_answer and self.min_confidence:
            raise UsageError(
                f"--always-answer conflicts with --min-confidence {self.min_confidence}, which "
                "can abstain. Pass only one of them."
            )
        if self.each and self.docs is None:
            raise UsageError("--each needs --docs")

    @property
    def passage_limit(self) -> int | None:
        """The maximum number of passages to read for one answer."""
        has_default_limit = self.docs and not self.read_all
        return self.max_passages or (_DEFAULT_MAX_PASSAGES if has_default_limit else None)


@dataclass(frozen=True)
class CitedError:
    """An error for one document of a collection, under `each`."""

    error: ErrorRecord
    citation: Citation

    def to_record(self) -> Record:
        record = self.error.to_record()
        return record | {"prediction": record["prediction"] | self.citation}


@dataclass
class ReaderOutput:
    """A record's ranked spans before the threshold is applied, so that one can be fitted."""

    record: Record
    accumulator: SpanAccumulator
    options: PredictOptions
    model: str | None = None
    threshold: float = 0.0
    calibration: Calibration = Calibration()  # noqa: RUF009 (it is frozen)
    question_shortened: bool = False
    document: int | None = None  # the index of the document that was searched, under `each`
    read_fraction: float = 1.0

    def build_prediction(self) -> Record:
        """Return a copy of the record with its `prediction`."""
        options, decoder = self.options, self.accumulator.decoder
        spans = list[Span | None](self.accumulator.spans)
        must_answer = options.always_answer or is_always_answerable(self.record)
        has_answer = bool(spans) and (must_answer or self.accumulator.null_margin <= self.threshold)
        is_suppressed = (
            has_answer
            and options.min_confidence > 0
            and self.compute_confidence(spans[0]) < options.min_confidence
        )
        if is_suppressed or not has_answer:
            spans.insert(0, None)
        best, *alternatives = map(self._build_candidate, spans[: options.top_k])
        prediction = cast(Prediction, best)
        if options.top_k > 1:
            prediction["alternatives"] = alternatives
        prediction["read"], prediction["model"] = self.read_fraction, self.model
        if options.explain and decoder.attention:
            prediction["attention"] = [
                {
                    "text": decoder.get_text(span),
                    "start": span.start,
                    "end": span.end,
                    "hops": [round(weight, 4) for weight in weights],
                }
                for span, weights in decoder.attention.items()
            ]
        if is_suppressed:
            prediction["below_min_confidence"] = True
        if self.question_shortened:
            prediction["question_shortened"] = True
        return {**self.record, "prediction": prediction}

    def compute_confidence(self, span: Span | None) -> float:
        """Compute the probability that `span` is correct or, for None, that there is no answer."""
        if self.accumulator.is_empty:
            return 1.0
        features = self.accumulator.compute_confidence_features(span, self.threshold)
        if span is None:
            return round(1 - compute_answerable_probability(features, self.calibration), 4)
        return round(compute_correct_probability(features, self.calibration), 4)

    def _build_candidate(self, span: Span | None) -> Candidate:
        document, start, end = span or (self.document, None, None)
        citation: Citation = {}
        if self.options.docs:
            citation = self.options.docs.build_citation(document, span)
        elif self.record.get("context") is None:
            citation = {"document": document}
        text = self.accumulator.decoder.get_text(span) if span else None
        confidence = self.compute_confidence(span)
        return {"text": text, "start": start, "end": end, **citation, "confidence": confidence}
