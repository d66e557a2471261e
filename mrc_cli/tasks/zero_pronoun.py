"""Zero-pronoun records, which have a `gap` instead of a question. See docs/zero-pronouns.md."""

import re
from dataclasses import replace
from typing import Any

from mrc_cli.errors import RecordError
from mrc_cli.records import Record, get_texts, hash_query
from mrc_cli.tasks.base import Task

GAP_MARKER = re.compile("[<＜]ZP[>＞]", re.IGNORECASE)
_DISPLAY_BEFORE, _DISPLAY_AFTER = 60, 30  # characters shown around a gap
MAX_PRECEDING_SENTENCES = 2  # searched for candidates, in addition to the gap's sentence
MAX_CANDIDATES = 1000
MAX_MARKERS = 1000  # each marker's record holds a copy of the context


def _get_context(record: Record) -> str:
    if record.get("context") is None:
        raise RecordError("a record with a 'gap' needs a 'context'")
    return get_texts(record)[0]


def get_gap(record: Record) -> int:
    """Return the offset of the dropped pronoun, or raise `RecordError` if it is invalid."""
    gap, length = record.get("gap"), len(_get_context(record))
    if type(gap) is not int:
        raise RecordError(f"'gap' must be an integer offset into 'context', not {gap!r:.40}")
    if not 0 <= gap <= length:
        raise RecordError(f"'gap' is {gap}, outside the context of {length:,} characters")
    return gap


def get_candidates(record: Record) -> list[tuple[int, int]] | None:
    """Return the distinct `candidates` as sorted offsets, or None if the field is absent."""
    candidates, context = record.get("candidates"), _get_context(record)
    if candidates is None:
        return None
    if not isinstance(candidates, list) or not all(map(_is_span, candidates)):
        raise RecordError("'candidates' must be a list of objects with a 'start' and an 'end'")
    if (count := len(candidates)) > MAX_CANDIDATES:
        raise RecordError(f"there are {count:,} candidates; the limit is {MAX_CANDIDATES:,}")
    for candidate in candidates:
        start, end = candidate["start"], candidate["end"]
        if not 0 <= start < end <= len(context):
            raise RecordError(
                f"the candidate [{start}, {end}) is empty, or outside the context of "
                f"{len(context):,} characters"
            )
        if (text := candidate.get("text")) not in (None, context[start:end]):
            raise RecordError(f"the candidate [{start}, {end}) does not match its 'text', {text}")
    return sorted({(candidate["start"], candidate["end"]) for candidate in candidates})


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and type(value.get("start")) is type(value.get("end")) is int


def _find_marker_error(record: Record, marker_count: int) -> str | None:
    if record.get("gap") is not None:
        return "the record has both a 'gap' and a <ZP> marker. Remove one of them"
    if marker_count > MAX_MARKERS:
        return f"the context has {marker_count:,} <ZP> markers; the limit is {MAX_MARKERS:,}"
    if marker_count > 1 and (record.get("answers") or record.get("answer")):
        return (
            f"'answers' is ambiguous with {marker_count} <ZP> markers. Write one record per marker"
        )
    return None


def _shift_offset(offset: int, markers: list[re.Match[str]]) -> int:
    return offset - sum(len(marker[0]) for marker in markers if marker.end() <= offset)


def _shift_span(span: Any, markers: list[re.Match[str]]) -> Any:
    """Convert a span's offsets from the context with markers to the context without them."""
    if not isinstance(span, dict):
        return span
    offset_fields = {"start", "end", "answer_start"}
    return {
        name: _shift_offset(value, markers)
        if name in offset_fields and type(value) is int
        else value
        for name, value in span.items()
    }


def expand_gap_markers(record: Record) -> list[Record]:
    """Return one record for each `<ZP>` marker in `context`, or `[record]` if there is none.

    Raises:
        RecordError: The markers conflict with other fields, or exceed `MAX_MARKERS`.
    """
    context = record.get("context")
    if record.get("question") is not None or not isinstance(context, str):
        return [record]
    if not (markers := list(GAP_MARKER.finditer(context))):
        return [record]
    if message := _find_marker_error(record, len(markers)):
        raise RecordError(message)
    unmarked = record | {"context": GAP_MARKER.sub("", context)}
    for name in {"answers", "candidates"} & record.keys():
        if isinstance(record[name], list):
            unmarked[name] = [_shift_span(span, markers) for span in record[name]]
    base_id = record.get("id")
    if base_id in (None, ""):
        base_id = hash_query(record, "question")
    return [
        unmarked
        | {
            "id": base_id if len(markers) == 1 else f"{base_id}-{number}",
            "gap": _shift_offset(marker.start(), markers),
        }
        for number, marker in enumerate(markers, 1)
    ]


def _validate_gap(record: Record) -> None:
    get_gap(record)
    get_candidates(record)


def _format_gap(record: Record) -> str:
    try:
        gap, text = get_gap(record), record["context"]
    except RecordError:
        return ""
    start, end = max(0, gap - _DISPLAY_BEFORE), gap + _DISPLAY_AFTER
    return f"{'…' * (start > 0)}{text[start:gap]}<ZP>{text[gap:end]}{'…' * (end < len(text))}"


ZERO_PRONOUN = Task(
    name="zero-pronoun",
    query_field="gap",
    validate_query=_validate_gap,
    format_query=_format_gap,
    featuriser="mrc_cli.inference.gap_scoring:build_gap_featuriser",
    decoder="mrc_cli.decoding.spans:create_candidate_decoder",
    training_dataset="mrc_cli.training.gap_dataset:GapDataset",
    default_metric="zp",
    record_generator="mrc_cli.datasets.pseudo_labels:generate_pseudo_labels",
    languages=("zh",),
    passage_field="passage",
    has_question=False,
    has_single_annotator=True,
    missing_data_hint=(
        "Generate them from its text: mrc prepare {source} --task zero-pronoun --out gaps.jsonl"
    ),
    default_model="zp-mlm",
)
# The same task, with records generated at the omitted subjects of unmarked text.
UNMARKED_ZERO_PRONOUN = replace(
    ZERO_PRONOUN, record_generator="mrc_cli.datasets.pseudo_labels:generate_detected_gaps"
)
