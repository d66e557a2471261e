"""The description of a task: what differs between the queries that records can pose."""

from collections.abc import Callable
from dataclasses import dataclass

from mrc_cli.records import Record


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """The components that are specific to one task.

    Components in higher layers are named as `module:attribute` and loaded with
    `pkgutil.resolve_name`, so that this package imports none of them.

    Attributes:
        name: The value of `--task`, and of `task` in run.json.
        query_field: The record field that holds the query.
        validate_query: Raises `RecordError` if a record's query is missing or malformed.
        format_query: Renders a record's query for display; empty if it is malformed.
        featuriser: A function from a tokenizer and settings to a `Featuriser`.
        decoder: A function from a featuriser, a record's texts, `top_k` and the default maximum
            answer length to a `SpanDecoder`.
        training_dataset: A `TrainingDataset` class, which creates the batch sampler.
        default_metric: The metric name; None selects it by data set or language.
        record_generator: A function that derives labelled records from plain text, for
            `mrc prepare --task`; None if the records are read as they are.
        languages: The supported language codes; empty if there is no restriction.
        passage_field: A field that identifies the source passage of a record whose context is
            only an excerpt of it.
        has_question: Whether the query is question text, as passage ranking, default checkpoints
            and distillation require.
        has_single_annotator: Whether gold answers without an `annotator` are all from one person.
        missing_data_hint: Advice when a data source has no records of this task. `{source}` is
            replaced with the source.
        default_model: The reader to use if there is no run; None selects the default checkpoint.
    """

    name: str
    query_field: str
    validate_query: Callable[[Record], object]
    format_query: Callable[[Record], str]
    featuriser: str
    decoder: str
    training_dataset: str
    default_metric: str | None = None
    record_generator: str | None = None
    languages: tuple[str, ...] = ()
    passage_field: str | None = None
    has_question: bool = True
    has_single_annotator: bool = False
    missing_data_hint: str = ""
    default_model: str | None = None
