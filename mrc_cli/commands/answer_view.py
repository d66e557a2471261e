"""Human-readable output of predictions: highlighted in their context, or as table rows."""

from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mrc_cli.analysis.attention import CandidateAttention, get_attention
from mrc_cli.commands.escapes import escape_controls
from mrc_cli.commands.options import Format
from mrc_cli.commands.output import open_output, write_rows
from mrc_cli.records import EXCERPT_MARGIN, Record, get_error, get_texts
from mrc_cli.tasks import format_query

_POSITIONS = (("page", "page"), ("document_line", "line"))


def write_answers(records: Iterable[Record], format: Format, out: Path | None, force: bool) -> None:
    if format is not Format.TABLE:
        rows = (_flatten_record(record, include_context=format is Format.CSV) for record in records)
        write_rows(rows, format, out, force=force)
        return
    with open_output(out, force, streaming=True) as stream:
        console = Console(force_terminal=stream.isatty())
        for record in records:
            with console.capture() as capture:
                console.print(_render_record(record))
            stream.write(capture.get().encode())
            stream.flush()


def _flatten_record(record: Record, include_context: bool) -> Record:
    excluded_fields = () if include_context else ("context", "documents", "answers")
    row = {name: value for name, value in record.items() if name not in excluded_fields}
    del row["prediction"]
    for name, value in record["prediction"].items():
        row["prediction" if name == "text" else f"prediction_{name}"] = value
    return row


def _render_record(record: Record) -> Text:
    prediction = record["prediction"]
    output = Text()
    if heading := format_query(record):
        output.append(escape_controls(heading) + "\n", "bold")
    if error := get_error(record):
        location = ", ".join([f"line {prediction['line']}", *_format_citation(prediction)])
        return output.append(escape_controls(f"  {location}: {error}\n"), "red")
    if prediction.get("question_shortened"):
        warning = "  question truncated: it exceeds the model's max_question tokens\n"
        output.append(warning, "yellow")
    output.append(_render_candidate(prediction, "bold green"))
    if prediction["text"] is not None:
        text = prediction.get("excerpt") or get_texts(record)[prediction.get("document", 0)]
        offset = prediction.get("excerpt_start", 0)
        start, end = prediction["start"] - offset, prediction["end"] - offset
        left, right = max(0, start - EXCERPT_MARGIN), end + EXCERPT_MARGIN
        prefix = "  …" if left or offset else "  "
        suffix = "…\n" if right <= len(text) else "\n"
        output.append(prefix + _format_inline(text[left:start]), "dim")
        output.append(_format_inline(text[start:end]), "reverse")
        output.append(_format_inline(text[end:right]) + suffix, "dim")
    for alternative in prediction.get("alternatives", []):
        output.append("  or", "dim").append(_render_candidate(alternative, "green"))
    return output.append(_render_attention(get_attention(record)))


def _render_attention(rows: list[CandidateAttention]) -> Text:
    """Render one column per hop. Weights are also printed, for terminals without colour."""
    heat_map = Text()
    if rows:
        heat_map.append(f"  {''.join(f' hop {n}' for n, _ in enumerate(rows[0].hops, 1))}\n", "dim")
    for row in rows:
        heat_map.append("  ")
        for weight in row.hops:
            colour = f"rgb(255,{255 - round(130 * weight)},{255 - round(255 * weight)})"
            heat_map.append(f" {weight:.2f} ", f"black on {colour}")
        heat_map.append(f" {_format_inline(row.text)}\n")
    return heat_map


def _render_candidate(candidate: Record, style: str) -> Text:
    details, label = _format_citation(candidate), ("  no answer", "yellow")
    if candidate["text"] is not None:
        label = (f"  {_format_inline(candidate['text'])}", style)
        details.append(f"[{candidate['start']}, {candidate['end']})")
    details.append(f"confidence {candidate['confidence']:.2f}")
    if candidate.get("read", 1) < 1:
        details.append(f"read {100 * candidate['read']:g}% of the text")
    return Text.assemble(label, ("".join(f"  {detail}" for detail in details) + "\n", "dim"))


def _format_citation(candidate: Record) -> list[str]:
    """Format the location and section of a `--docs` answer; empty for other answers."""
    if not isinstance(name := candidate.get("document"), str):
        return []
    positions = [f"{label} {candidate[key]}" for key, label in _POSITIONS if key in candidate]
    location = ", ".join([name, *positions]) + (" (OCR)" if candidate.get("ocr") else "")
    section = " > ".join(candidate.get("section", []))
    return [_format_inline(text) for text in (location, section and f"§ {section}") if text]


def _format_inline(text: str) -> str:
    return escape_controls(text).replace("\n", " ")
