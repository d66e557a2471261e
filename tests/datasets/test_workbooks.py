"""Skipped sheets and sparse columns in xlsx files."""

import tracemalloc

import pytest

from mrc_cli.errors import MrcError
from tests.datasets.test_formats import build_workbook

HEADER = ["question", "context", "answer"]
ROW = ["Who rows?", "Mai rows.", "Mai"]


def build_multi_sheet_workbook(rows_by_title, sheet_state="visible"):
    def add_sheets(first_sheet):
        for title, rows in rows_by_title.items():
            sheet = first_sheet.parent.create_sheet(title)
            sheet.sheet_state = sheet_state
            for row in rows:
                sheet.append(row)

    return build_workbook(HEADER, ROW, edit=add_sheets)


def test_headerless_tables_are_logged_and_fail_strict(load_content, messages):
    sheets = {f"Week {n}": [ROW] for n in range(4)} | {"Renamed": [["question", "story"], ROW]}
    content = build_multi_sheet_workbook(sheets)
    assert len(load_content(content)) == 1
    warnings = [entry.message for entry in messages.records if entry.levelname == "WARNING"]
    assert [warning.split("'")[1] for warning in warnings] == list(sheets)
    with pytest.raises(MrcError, match=r"--strict.*'Week 0'.*'Renamed'"):
        load_content(content, strict=True)


@pytest.mark.parametrize(
    ("rows", "sheet_state", "is_logged"),
    [
        ([["Read me first"]], "visible", True),
        ([HEADER, ROW], "hidden", True),
        ([HEADER], "visible", False),
        ([], "visible", False),
    ],
)
def test_notes_hidden_and_empty_sheets_pass_strict(
    load_content, messages, rows, sheet_state, is_logged
):
    assert (
        len(load_content(build_multi_sheet_workbook({"Extra": rows}, sheet_state), strict=True))
        == 1
    )
    assert ("'Extra'" in messages.text) == is_logged


def test_last_column_does_not_widen_other_rows(load_content):
    def fill_last_column(sheet):
        sheet["XFD1"], sheet["XFD2"], sheet["E2"] = "remark", "checked", "stray"

    content = build_workbook(HEADER, *[ROW] * 300, edit=fill_last_column)
    load_content(build_workbook(HEADER, ROW))  # excludes imports from the measurement
    tracemalloc.start()
    try:
        records = load_content(content)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (records[0]["remark"], records[0]["column_5"]) == ("checked", "stray")
    assert [record["remark"] for record in records[1:]] == [""] * 299
    assert peak_bytes < 10 * 2**20  # dense rows need 300 * 16,384 pointers: 37 MiB
