"""The cells of an Excel workbook, for documents and for records."""

import re
import warnings
from collections import defaultdict
from itertools import product
from typing import IO, Any, NamedTuple

from mrc_cli import limits
from mrc_cli.documents.sheet_cells import format_cell
from mrc_cli.errors import MrcError

_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\b[^<>]*?\bref=["']([^"']*)""")
_FORMULA_WITHOUT_VALUE = re.compile(
    rb"""<c\b(?![^<>]*\bt="str")[^<>]*><f\b[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>"""
)
_MAX_ROW_NUMBER = 2**20  # the file format's limit


class Sheet(NamedTuple):
    """A worksheet.

    Attributes:
        title: The name on the sheet's tab.
        part_name: The path of the sheet's XML in the archive.
        rows: The non-empty cells by row number and zero-based column index; None if the sheet is
            hidden. A merged cell's text is in the first column of each row that it spans.
        merged_ranges: The `CellRange` of each merged cell.
        uncalculated_count: The number of formulas whose value the file does not store.
    """

    title: str
    part_name: str
    rows: dict[int, dict[int, str]] | None
    merged_ranges: list[Any]
    uncalculated_count: int = 0


def read_sheets(stream: IO[bytes]) -> list[Sheet]:
    from openpyxl.reader.excel import ExcelReader

    try:
        _check_archive(stream)
        with warnings.catch_warnings(action="ignore"):  # style warnings are irrelevant
            # Unlike `load_workbook`, the reader exposes each sheet's path in the archive.
            reader = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
            reader.read()
            paths = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}
            sheets, merged_count = [], 0
            for sheet in reader.wb.worksheets:
                if sheet.sheet_state != "visible":
                    sheets.append(Sheet(sheet.title, paths[sheet.title], None, []))
                    continue
                sheet_xml = reader.archive.read(paths[sheet.title])
                ranges = _find_merged_ranges(sheet_xml)
                merged_count += sum(item.size["rows"] * item.size["columns"] for item in ranges)
                if merged_count > limits.MAX_MERGED_CELLS:
                    raise MrcError(limits.TOO_MANY_MERGED)
                formula_count = sum(1 for _ in _FORMULA_WITHOUT_VALUE.finditer(sheet_xml))
                rows = _read_sheet_cells(sheet, ranges)
                sheets.append(Sheet(sheet.title, paths[sheet.title], rows, ranges, formula_count))
            return sheets
    except MrcError:
        raise
    except Exception as error:  # openpyxl raises many exception types for a corrupt file
        raise MrcError(f"the workbook is damaged: {error}") from error


def _check_archive(stream: IO[bytes]) -> None:
    import zipfile

    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise MrcError("this zip archive is not an .xlsx workbook. Unpack or convert it")
        if limits.get_uncompressed_size(archive) > limits.MAX_FILE_BYTES:
            raise MrcError(f"unpacked, the workbook is {limits.FILE_TOO_LARGE}")


def _find_merged_ranges(sheet_xml: bytes) -> list[Any]:
    """Find the merged ranges, which openpyxl's read-only mode does not expose."""
    from openpyxl.worksheet.cell_range import CellRange

    return [CellRange(reference.decode()) for reference in _MERGED_RANGE.findall(sheet_xml)]


def _read_sheet_cells(sheet: Any, merged_ranges: list[Any]) -> dict[int, dict[int, str]]:
    """Read the non-empty cells, in memory proportional to their count."""
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # otherwise every row is padded to the declared width
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        if row_number > _MAX_ROW_NUMBER:
            raise ValueError(f"sheet {sheet.title!r} has a row number over {_MAX_ROW_NUMBER:,}")
        for cell in cells:
            if cell is not EMPTY_CELL and cell.value is not None and (text := format_cell(cell)):
                texts[row_number][cell.column - 1] = text
    for cell_range in merged_ranges:
        row_numbers = range(cell_range.min_row, cell_range.max_row + 1)
        merged_text = texts[cell_range.min_row].get(cell_range.min_col - 1)
        for row_number, column_index in product(
            row_numbers, range(cell_range.min_col - 1, cell_range.max_col)
        ):
            texts[row_number].pop(column_index, None)  # LibreOffice can keep covered values
        if merged_text:
            for row_number in row_numbers:
                texts[row_number][cell_range.min_col - 1] = merged_text
    return {number: cells for number, cells in sorted(texts.items()) if cells}
