import pytest

import mrc_cli
from mrc_cli.records import get_error

TREES = [
    "(TOP (IP (NP-SBJ (NR 小李))\n  (VP (VV 买) (NP-OBJ (QP (CD 一) (CLP (M 袋))) (NP (NN 梨))))))",
    "(TOP (IP (NP-SBJ (-NONE- *pro*)) (VP (VV 想) (IP (NP-SBJ (-NONE- *PRO*)) (VP (VV 吃))))))",
    "(TOP (IP (NP-SBJ (-NONE- *pro*)) (VP (VV 下雨))))",
    "(TOP (IP (NP-SBJ (PN 他)) (VP (VV 说)\n  (IP (NP-SBJ (-NONE- *pro*)) (VP (VA 甜))))))",
]
CHAINS = """Coreference chains for section 0:
---------------------------------

    Chain 000-1 (IDENT)
               0.0-0      小李
               1.0-0      *pro*
               3.0-0      他

    Chain 000-2 (APPOS)
        HEAD   0.0-0      小李
        ATTRIB 2.0-0      *pro*

    Chain 000-3 (IDENT)
               0.2-4      一 袋
                          梨
               3.2-2      *pro*
"""
SENTENCE = (
    "-" * 120 + "\n\nPlain sentence:\n---------------\n    (字)\n\n"
    "Tree:\n-----\n    {}\n\nLeaves:\n-------\n    0   字\n\n\n"
)
DOCUMENT = "".join(map(SENTENCE.format, TREES)) + "=" * 120 + "\n" + CHAINS
TEXT = "小李买一袋梨\n想吃\n下雨\n他说甜"


def load_onf(tmp_path, data):
    (path := tmp_path / "a.onf").write_bytes(data)
    return list(mrc_cli.load(path))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_anaphoric_gaps_have_candidates_and_antecedents(tmp_path, line_end):
    first, second = load_onf(tmp_path, DOCUMENT.replace("\n", line_end).encode())
    assert (first["context"], first["gap"], second["gap"]) == (TEXT, 7, 15)
    assert [(c["start"], c["end"]) for c in first["candidates"]] == [(0, 2), (3, 6), (5, 6)]
    assert first["answers"] == [{"text": "小李", "start": 0}]
    # Its antecedent is three sentences back, so no candidate is right.
    assert second["candidates"] == [{"start": 13, "end": 14}]
    assert second["answers"] == [{"text": "一袋梨", "start": 3}]


def test_truncated_file_keeps_complete_sentences_with_correct_labels(tmp_path):
    data = DOCUMENT.encode()
    expected = {record["gap"]: record["answers"] for record in load_onf(tmp_path, data)}
    second_tree_end = data.index(b"Leaves:", data.index("想".encode()))
    for length in range(second_tree_end, len(data), 5):
        records = load_onf(tmp_path, data[:length])
        gaps = [record for record in records if not get_error(record)]
        is_inside_a_line = data[:length].rsplit(b"\n", 1)[1].strip() and data[length] != ord("\n")
        # Truncation between two lines of a chain is indistinguishable from a shorter chain.
        if is_inside_a_line or b"Chain " not in data[:length]:
            assert gaps[0]["gap"] == 7
        assert all(r["answers"] == expected[r["gap"]] for r in gaps if "answers" in r)
        if is_inside_a_line:
            assert "truncated" in get_error(records[-1])
    assert load_onf(tmp_path, data.rstrip()) == load_onf(tmp_path, data)


def test_dataset_has_one_directory_per_split_and_genre_fields(mrc, tmp_path):
    for genre in ("nw", "bc"):
        (directory := tmp_path / "ontonotes-zp/development" / genre / "00").mkdir(parents=True)
        (directory / "a.onf").write_text(DOCUMENT.replace("梨", f"梨{genre}"), "utf-8")
    predicted = mrc(
        "predict", "--model", "zp-first", "ontonotes-zp", env={"MRC_DATA_DIR": tmp_path}
    )
    analysed = mrc("analyze", "--by", "genre", "--by", "distance", stdin=predicted.stdout)
    assert analysed.status == 0, predicted.stderr + analysed.stderr
    rows = analysed.lines
    assert [(row["group"], row["count"], row["f1"]) for row in rows] == [
        *(("bc", 2, 50), ("nw", 2, 50)),
        *(("1 sentence back", 2, 100), ("further back", 2, 0)),
    ]
    assert len(list(mrc_cli.load(tmp_path / "ontonotes-zp/development/nw"))) == 2


@pytest.mark.parametrize(
    "data", [b"", b"-" * 50, DOCUMENT.encode("gb18030"), DOCUMENT.partition("Leaves:")[0].encode()]
)
def test_invalid_file_yields_one_error_and_does_not_affect_other_files(tmp_path, data):
    (tmp_path / "a.onf").write_bytes(data)
    (tmp_path / "b.onf").write_bytes(DOCUMENT.encode())
    assert [bool(get_error(record)) for record in mrc_cli.load(tmp_path)] == [True, False, False]
