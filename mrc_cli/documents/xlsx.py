"""Excel workbooks: a section for each visible sheet."""

from collections.abc import Iterator
from pathlib import Path

from mrc_cli import limits
from mrc_cli.documents.archive import open_archive
from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.document import Document
from mrc_cli.documents.drawings import extract_drawing_text
from mrc_cli.documents.grid import GridRow, MergeBudget
from mrc_cli.documents.office_xml import Package, iter_part_names
from mrc_cli.documents.sheets import add_sheet
from mrc_cli.documents.workbook import Sheet, read_sheets
from mrc_cli.errors import MrcError


def parse_xlsx(path: Path, encoding: str) -> Document:
    builder, merge_budget = DocumentBuilder(), MergeBudget()
    with path.open("rb") as stream, open_archive(stream) as archive:
        sheets = [sheet for sheet in read_sheets(stream) if sheet.rows is not None]
        _check_text_length(sheets)
        package = Package(archive)
        for sheet in sheets:
            if sheet.uncalculated_count:
                builder.errors.append(
                    f"sheet {sheet.title!r}: formulas with no stored value: "
                    f"{sheet.uncalculated_count}. Open the workbook in a spreadsheet program "
                    "and save it"
                )
            rows = _expand_rows(sheet, merge_budget)
            text_boxes = list(_iter_text_boxes(package, sheet))
            if rows or text_boxes:
                builder.add_heading(sheet.title, 1)
            add_sheet(builder, rows)
            builder.line = None
            for text in text_boxes:
                builder.add_text(text)
    return builder.build()


def _check_text_length(sheets: list[Sheet]) -> None:
    """Limit the total text: a workbook stores a string once, however many cells display it."""
    rows = (cells for sheet in sheets for cells in (sheet.rows or {}).values())
    if sum(len(text) for cells in rows for text in cells.values()) > limits.MAX_FILE_BYTES:
        raise MrcError(f"the text of the cells is {limits.DOCUMENT_TOO_LARGE}")


def _expand_rows(sheet: Sheet, merge_budget: MergeBudget) -> list[GridRow]:
    """List the non-blank rows, with a merged cell's text in every column that it spans."""
    rows = {
        number: {index: text for index, cell in cells.items() if (text := cell.strip())}
        for number, cells in (sheet.rows or {}).items()
    }
    for cell_range in sheet.merged_ranges:
        columns = range(cell_range.min_col - 1, cell_range.max_col)
        for row_number in range(cell_range.min_row, cell_range.max_row + 1):
            if merged_text := rows.get(row_number, {}).get(columns[0]):
                merge_budget.consume(merged_text, len(columns))
                rows[row_number].update(dict.fromkeys(columns, merged_text))
    return [GridRow(cells, number) for number, cells in rows.items() if cells]


def _iter_text_boxes(package: Package, sheet: Sheet) -> Iterator[str]:
    for part_name in iter_part_names(package.read_relationships(sheet.part_name), "drawing"):
        yield from map(extract_drawing_text, package.parse_part(part_name).iter("txBody"))
