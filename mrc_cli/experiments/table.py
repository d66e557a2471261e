"""The table of an experiment, with its numbers formatted as text."""

from mrc_cli.analysis.display_names import SCORE_NAMES
from mrc_cli.analysis.paired_comparison import format_difference_cells
from mrc_cli.evaluation.scoring import get_metric
from mrc_cli.experiments.definition import Definition
from mrc_cli.records import Record

_PUBLISHED_PREFIX = "published_"


def build_table(rows: list[Record], show_encoder: bool = False) -> list[Record]:
    """Format the rows of `summarise_results`. A column is omitted if it is empty in every row."""
    suffix = " (not comparable)" if any("not_comparable" in row for row in rows) else ""
    cell_groups = [
        [
            _format_labels(row, show_encoder),
            _format_scores(row),
            _format_difference(row),
            _format_costs(row),
            {f"published{suffix}": _format_published(row)},
            {"status": "unavailable" in row and ("incomplete" if "runs" in row else "unavailable")},
        ]
        for row in rows
    ]
    headings = dict.fromkeys(
        heading
        for groups in zip(*cell_groups, strict=True)
        for cells in groups
        for heading in cells
        if cells[heading]
    )
    merged = [{k: v for cells in groups for k, v in cells.items()} for groups in cell_groups]
    return [{heading: cells.get(heading) or None for heading in headings} for cells in merged]


def list_notes(definition: Definition, rows: list[Record]) -> list[str]:
    """List the sentences that explain the table."""
    notes = [definition.notes]
    if any(row.get("runs", 0) > 1 for row in rows):
        notes.append("± is the standard deviation over seeds.")
    if any("against" in row for row in rows):
        notes.append(f"Differences are from {definition.baseline}.")
    if any("metric" in row for row in rows):
        notes.append("Ranges are 95% bootstrap intervals over the questions.")
    if reasons := dict.fromkeys(item for row in rows for item in row.get("not_comparable", ())):
        notes.append(f"The published figures are not comparable: {', '.join(reasons)}.")
    if origins := sorted({row["labels"] for row in rows if "labels" in row}):
        notes.append(f"The gold answers are {', '.join(origins)}.")
    return list(filter(None, notes))


def list_unavailable_rows(rows: list[Record]) -> list[str]:
    """List each reason for unavailability once, with the names of its rows."""
    names: dict[str, dict[str, None]] = {}
    for row in rows:
        if "unavailable" in row:
            names.setdefault(row["unavailable"], {})[row["name"]] = None
    return [f"unavailable: {', '.join(names[reason])}: {reason}" for reason in names]


def _format_labels(row: Record, show_encoder: bool) -> Record:
    cells = {f"by {row['by']}": row["group"]} if "by" in row else {}
    cells |= {name: str(value) for name, value in row.get("grid", {}).items()}
    cells |= {"reader": row["name"], "encoder used": show_encoder and row.get("encoder")}
    return cells | {"count": row.get("count"), "runs": row.get("runs")}


def _format_scores(row: Record) -> Record:
    cells = {}
    for name in get_metric(row["metric"]).score_names if "metric" in row else ():
        if name in row:
            text = f"{row[name]:.1f}"
            if (deviation := row[f"{name}_std"]) is not None:
                text += f" ±{deviation:.1f}"
            elif interval := row.get(f"{name}_ci"):
                text += " ({:.1f} to {:.1f})".format(*interval)
            cells[SCORE_NAMES.get(name, name)] = text
    return cells


def _format_difference(row: Record) -> Record:
    if "against" not in row:
        return {}
    return format_difference_cells(row, get_metric(row["metric"]).headline)


def _format_costs(row: Record) -> Record:
    """Show the range of step counts, which differ between seeds under a time budget."""
    steps = [row["step"]] if "step" in row else row.get("steps")
    step_range = steps and " to ".join(map("{:,}".format, sorted({min(steps), max(steps)})))
    return {"step count": step_range, "vocabulary": row.get("vocabulary_size")}


def _format_published(row: Record) -> str:
    texts = []
    for field, value in row.items():
        if field.startswith(_PUBLISHED_PREFIX):
            name = field.removeprefix(_PUBLISHED_PREFIX).removesuffix("_difference")
            sign = "+" if field.endswith("_difference") else ""
            texts.append(f"{SCORE_NAMES.get(name, name.replace('_', ' '))} {value:{sign}g}")
    return ", ".join(texts)
