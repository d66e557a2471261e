"""CSV, TSV and Excel files as documents."""

import csv
import datetime
import io

import openpyxl
import pytest
import xlsxwriter

from tests.documents.parsing import find_block, list_blocks, parse_content, parse_path

ROWS = [["Boat", "Fee", "Note"], ["Skiff", "9,50", 'the "red" one'], ["渡船", "12,00", "a;\nb|c"]]
TABLE = (
    '| Boat | Fee | Note |\n| --- | --- | --- |\n| Skiff | 9,50 | the "red" one |\n'
    "| 渡船 | 12,00 | a; b\\|c |\n\n"
)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    ("newline", "encoding", "title_rows"),
    [
        ("\n", "utf-8", []),
        ("\r\n", "utf-16", [["Hire, 2031"], []]),
        ("\r", "gb18030", [["Hire", "", ""]]),
    ],
)
def test_csv_dialects_give_the_same_table(tmp_path, delimiter, newline, encoding, title_rows):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(title_rows + ROWS)
    content = stream.getvalue().replace("\n", newline).encode(encoding)
    document = parse_content(tmp_path / "a.csv", content, "gb18030")
    assert document.text == "".join(f"{row[0]}\n\n" for row in title_rows if row) + TABLE
    cell = find_block(document, "12,00")
    assert (cell.headers, cell.line) == (("渡船", "Fee"), len(title_rows) + 3)


def test_unclosed_quote_loses_no_row(tmp_path):
    document = parse_content(tmp_path / "a.csv", 'Part,Size\nOar,"6 ft\nMast,9 ft\n')
    assert find_block(document, "9 ft").headers == ("Mast", "Size")
    assert find_block(document, '"6 ft').line == 2


def test_single_column_keeps_its_commas(tmp_path):
    document = parse_content(tmp_path / "a.csv", "Notes\nWet, cold\nDry\n")
    assert list_blocks(document)[1] == ("paragraph", "Wet, cold")


def test_stacked_tables_keep_their_headers(tmp_path):
    text = "Boat,Fee\nSkiff,9\n\nPunt,8\n\nStaff\nName,Age\nIda,41\n"
    document = parse_content(tmp_path / "a.csv", text)
    assert find_block(document, "8").headers == ("Punt", "Fee")
    assert find_block(document, "41").headers == ("Ida", "Age")


def test_one_long_row_does_not_pad_the_others(tmp_path):
    text = "a,b\n" * 500 + ",".join(map(str, range(500)))
    assert len(parse_content(tmp_path / "a.csv", text).text) < 3 * len(text)


def test_workbook_has_a_section_per_visible_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.title = "Fleet"
    for row in (
        ["Survey"],
        [],
        ["Boat", "Inspection"],
        [None, "Date", "Wear"],
        ["Skiff", datetime.date(2031, 4, 2), 0.25],
        ["Punt", "never", "=C5*2"],
    ):
        sheet.append(row)
    for cell_range in ("A1:C1", "A3:A4", "B3:C3"):
        sheet.merge_cells(cell_range)
    sheet["C5"].number_format = "0%"
    hidden_sheet = workbook.create_sheet("Draft")
    hidden_sheet["A1"], hidden_sheet.sheet_state = "private", "hidden"
    workbook.save(tmp_path / "a.xlsx")

    document = parse_path(tmp_path / "a.xlsx")
    assert list_blocks(document)[:2] == [("heading", "Fleet"), ("paragraph", "Survey")]
    cell = find_block(document, "25%")
    assert (cell.headers, cell.line, cell.section) == (("Skiff", "Inspection Wear"), 5, ("Fleet",))
    assert "2031-04-02" in document.text and "private" not in document.text
    [error] = document.errors
    assert error.startswith("sheet 'Fleet': formulas with no stored value: 1")


def test_workbook_has_text_boxes_and_stored_formula_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet("Fees")
        sheet.write_formula("A1", "=6*7", value=42)
        sheet.insert_textbox("C3", "Cash only")
    document = parse_path(tmp_path / "a.xlsx")
    assert document.text == "Fees\n\n42\n\nCash only\n\n" and not document.errors
