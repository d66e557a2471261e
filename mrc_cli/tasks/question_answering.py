"""Span question answering: a record's `question` is answered with a span of its text."""

from mrc_cli.records import Record, get_question
from mrc_cli.tasks.base import Task


def _format_question(record: Record) -> str:
    return str(record.get("question") or "")


QUESTION_ANSWERING = Task(
    name="question-answering",
    query_field="question",
    validate_query=get_question,
    format_query=_format_question,
    featuriser="mrc_cli.features.windows:build_question_featuriser",
    decoder="mrc_cli.decoding.spans:create_span_decoder",
    training_dataset="mrc_cli.training.question_dataset:QuestionDataset",
    missing_data_hint="To train on zero-pronoun records, pass --model zp-memnet.",
)
