"""Label Studio exports: JSON (one item per task), and JSON-MIN or CSV (one per annotation)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mrc_cli.datasets.answers import parse_offset
from mrc_cli.datasets.formats.layout import omit_fields
from mrc_cli.errors import RecordError
from mrc_cli.records import Answer, Record

_NO_ANSWER_CHOICES = {"unanswerable", "no answer", "impossible", "is impossible"}
_METADATA_FIELDS = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")


@dataclass(slots=True)
class Annotation:
    """One annotator's record of a task. A task's annotations are consecutive in an export."""

    record: Record

    def merge_annotation(self, other: "Annotation") -> bool:
        """Append the answers of `other`, each with the fields that differ from this record's.

        Returns:
            False, without merging, if `other` belongs to a different task.
        """
        record = self.record
        if any(record[name] != other.record.get(name) for name in ("id", "question", "context")):
            return False
        labels = {name: value for name, value in other.record.items() if record.get(name) != value}
        labels.pop("answers", None)
        if answers := [answer | labels for answer in other.record.get("answers", [])]:
            record["answers"] = record.get("answers", []) + answers
        return True


def matches_item(item: Record) -> bool:
    if "question" not in item:
        return isinstance(item.get("data"), dict)
    if "annotation_id" not in item or "prediction" in item:
        return False
    return "context" not in item or "lead_time" in item or any(map(_are_spans, item.values()))


def convert_item(item: Record) -> Iterator[Record | Annotation]:
    if "question" in item:
        yield Annotation(_convert_task(_build_task(item)))
    else:
        yield from map(_convert_task, _split_by_typed_question(item))


def _list_annotations(task: Record) -> Iterator[tuple[int, Record]]:
    """List the submitted annotations, each with its one-based index in the task."""
    # Skipped and empty annotations are not votes, and `predictions` are never gold answers.
    for index, annotation in enumerate(task.get("annotations") or task.get("completions") or [], 1):
        if not (annotation.get("was_cancelled") or annotation.get("skipped")):
            yield index, annotation


def _split_by_typed_question(task: Record) -> list[Record]:
    """Return one task per question that annotators typed, if the task's data has no question."""
    if task["data"].get("question"):
        return [task]
    annotations_by_question: dict[str, list[Record]] = defaultdict(list)
    for _, annotation in _list_annotations(task):
        for question, results in _pair_questions_with_results(annotation.get("result") or []):
            annotations_by_question[question].append(annotation | {"result": results})
    tasks = [
        task | {"data": task["data"] | {"question": question}, "annotations": annotations}
        for question, annotations in annotations_by_question.items()
    ]
    if len(tasks) > 1 and task.get("id") is not None:
        for index, question_task in enumerate(tasks, 1):
            question_task["id"] = f"{task['id']}-{index}"
    return tasks or [task]


def _pair_questions_with_results(results: list[Record]) -> Iterator[tuple[str, list[Record]]]:
    """Pair a question typed on a span with that span, and any other with the whole annotation."""
    other_results = [result for result in results if not _is_typed_question(result)]
    questions = [
        (text.strip(), _get_offsets(result))
        for result in filter(_is_typed_question, results)
        for text in result["value"]["text"]
        if text.strip()
    ]
    for question, offsets in questions:
        if offsets:
            yield question, [result for result in other_results if _get_offsets(result) == offsets]
        elif len(questions) > 1 and _extract_answers(other_results, ""):
            raise RecordError(
                f"cannot pair answers with the {len(questions)} questions of one annotation. "
                'Set perRegion="true" on the question\'s TextArea, or type one question'
            )
        else:
            yield question, other_results


def _is_typed_question(result: Record) -> bool:
    name = str(result.get("from_name")).lower()
    is_text_area = isinstance(result.get("value", {}).get("text"), list)
    return is_text_area and "question" in name and "answer" not in name


def _get_offsets(result: Record) -> tuple[Any, Any] | None:
    value = result.get("value", {})
    return (value["start"], value.get("end")) if "start" in value else None


def _convert_task(task: Record) -> Record:
    data = task["data"]
    text_field = next((name for name in ("context", "text", "passage") if name in data), "text")
    context = data.get(text_field)
    record = {"id": task.get("id"), "question": None, "context": context}
    record.update(omit_fields(data, (text_field,)))
    answers: list[Record] = []
    labels: dict[str, dict[str, Any]] = defaultdict(dict)
    for index, annotation in _list_annotations(task):
        user = annotation.get("completed_by")
        if isinstance(user, dict):
            user = user.get("email") or user.get("id")
        results = annotation.get("result") or []
        annotator_field = {} if user is None else {"annotator": str(user)}
        answers += [{**answer, **annotator_field} for answer in _extract_answers(results, context)]
        for name, choice in _iter_choices(results):
            labels[name][str(index if user is None else user)] = choice
    if answers:
        record["answers"] = answers
    for name, votes in labels.items():
        record.setdefault(name, votes if len(votes) > 1 else votes.popitem()[1])
    return record


def _are_spans(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(span, dict) and span.keys() >= {"start", "end", "labels"} for span in value
    )


def _build_task(item: Record) -> Record:
    """Convert a flat export item to a task. Result fields have project-specific names."""
    results = {}
    for name, value in item.items():
        if _are_spans(value):
            results[name] = [{"value": span} for span in value]
        elif name not in ("question", "context", "text", "answer") and _is_no_answer_choice(value):
            results[name] = [{"value": {"choices": [value]}}]
        elif name == "answer":
            entries = value if isinstance(value, list) else [value] if value else []
            values = (entry if isinstance(entry, dict) else {"text": [entry]} for entry in entries)
            results[name] = [{"value": entry} for entry in values]
    result = [entry for entries in results.values() for entry in entries]
    return {
        "data": omit_fields(item, (*results, *_METADATA_FIELDS)),
        "annotations": [{"result": result, "completed_by": item.get("annotator")}],
    }


def _extract_answers(results: list[Record], context: Any) -> list[Answer]:
    """Return the marked spans, or else a vote for no answer, or else the typed answers."""
    values = [result.get("value", {}) for result in results]
    # A comment or a choice on a span repeats the span's offsets.
    span_values = [value for value in values if "start" in value]
    if spans := [value for value in span_values if "labels" in value] or span_values:
        return [_convert_span(value, context) for value in spans]
    if any(_is_no_answer_choice(choice) for value in values for choice in value.get("choices", ())):
        return [Answer(text=None, start=None)]
    return [
        Answer(text=text, start=None)
        for result, value in zip(results, values, strict=True)
        # Any other text area holds a comment.
        if isinstance(value.get("text"), list)
        and "answer" in result.get("from_name", "answer").lower()
        for text in value["text"]
    ]


def _convert_span(value: Record, context: Any) -> Answer:
    span = str(context)[parse_offset(value["start"]) or 0 : parse_offset(value.get("end")) or 0]
    text = value.get("text")
    # The export escapes a line break inside a span.
    if text is None or text == span.replace("\n", "\\n"):
        text = span
    return {"text": text, "start": value["start"]}


def _iter_choices(results: list[Record]) -> Iterator[tuple[str, Any]]:
    """Yield the control name and value of other labels, such as a question type."""
    for result in results:
        choices = result.get("value", {}).get("choices")
        name = result.get("from_name")
        if choices and name and name not in ("answer", "answers", "is_impossible"):
            yield str(name), choices[0] if len(choices) == 1 else choices


def _is_no_answer_choice(choice: Any) -> bool:
    return str(choice).lower().replace("_", " ").strip() in _NO_ANSWER_CHOICES
