import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.datasets import prepare_records, report
from mrc_cli.errors import MrcError

CONTEXT = "一班有三人请假，二班也有三人请假。"


def repair_answer(context, text, start=None):
    record = {"question": "q", "context": context, "answers": [{"text": text, "start": start}]}
    [answer] = next(prepare_records([record]))["answers"]
    assert record["answers"] == [{"text": text, "start": start}], (
        "the input record must not be modified"
    )
    return answer["text"], answer["start"]


@pytest.mark.parametrize(
    ("context", "text", "declared_start", "start"),
    [
        (CONTEXT, "三人", 12, 12),
        (CONTEXT, "三人", 11, 12),
        (CONTEXT, "三人", 5, 3),
        (CONTEXT, "三人", 999, 12),
        (CONTEXT, "三人", 9, 3),  # bytes, although 12 is nearer
        (CONTEXT, "三人", "12", 12),
        (CONTEXT, "三人", None, None),
        (CONTEXT, "三人", -1, None),
        (CONTEXT, "二班", None, 8),
        (CONTEXT, "四人", 3, None),
        ("😀😀😀😀😀😀ab xx ab", "ab", 12, 12),  # already correct
        ("😀😀😀😀😀😀😀😀ab x ab", "ab", 16, 8),  # UTF-16 units
        ("a" + "\r\n" * 2 + "x" + "\r\n" * 9 + "x", "x", 13, 24),  # counted with \n alone
        ("x" * 1200 + "ab ab", "ab", "1,203", 1203),
    ],
)
def test_offset_is_repaired(context, text, declared_start, start):
    assert repair_answer(context, text, declared_start) == (text, start)


def test_answer_adopts_the_whitespace_and_normalisation_of_the_context():
    context = unicodedata.normalize("NFD", "Hội chợ sách năm nay mở ở Huế")
    assert repair_answer(context, "Huế", 26) == (context[36:41], 36)
    assert repair_answer("one\r\ntwo", "one\ntwo") == ("one\r\ntwo", 0)
    assert repair_answer("in Hue.", "Hue ", 3) == ("Hue", 3)
    assert repair_answer("It is 20\u00a0km (or so).", "20 km (or") == ("20\u00a0km (or", 6)
    assert repair_answer("the east pier", "east\u00a0pier", 4) == ("east pier", 4)
    assert repair_answer("5\u00a0m or 5\u202fm", "5 m") == ("5 m", None)


def test_match_does_not_split_a_combining_sequence():
    assert repair_answer(unicodedata.normalize("NFD", "cá và ca"), "ca") == ("ca", 8)


@given(st.text("ab 桥\r\n", max_size=20), st.text("ab 桥\n", min_size=1, max_size=3), st.data())
def test_start_is_verified_or_none(context, text, data):
    declared_start = data.draw(st.none() | st.integers(-2, 25))
    text, start = repair_answer(context, f"a{text}", declared_start)
    if start is None:
        assert text not in context or context.find(text) != context.rfind(text)
    else:
        assert context[start : start + len(text)] == text


TABLE = f"""id,question,context,answer,answer_start
fine,q,{CONTEXT},三人,12
once,q,{CONTEXT},二班,
twice,q,{CONTEXT},三人,
off,q,{CONTEXT},三人,13
absent,q,{CONTEXT},四人,
fine,q,{CONTEXT},,
"""


@pytest.mark.parametrize("ids_in_memory", [2, 100])
def test_summary_counts_findings_with_example_ids(
    load_content, messages, monkeypatch, ids_in_memory
):
    monkeypatch.setattr(report, "_MAX_IDS_IN_MEMORY", ids_in_memory)
    assert len(load_content(TABLE)) == 6
    assert messages.messages == [
        "read data: 6 questions",
        "answers with no offset: 1, located (such as once)",
        "answers with no offset that occur several times: 1, kept without one (such as twice)",
        "answers with a wrong offset: 1, moved (such as off)",
        "answers that are not in the text: 1, kept for scoring only (such as absent)",
        "unlabelled questions: 1, kept (such as fine)",
        "repeated ids: 1, every record kept (such as fine)",
    ]


def test_strict_rejects_a_wrong_offset_but_not_a_missing_one(load_content):
    with pytest.raises(MrcError, match="wrong offset; the first is off"):
        load_content(TABLE, strict=True)
    assert len(load_content(TABLE.partition("off,")[0], strict=True)) == 3
