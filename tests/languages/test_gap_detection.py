import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.datasets.preparation import Preparation
from mrc_cli.datasets.pseudo_labels import detect_gap_records
from mrc_cli.errors import MrcError
from mrc_cli.languages.gap_detection import find_subject_gaps
from mrc_cli.languages.noun_phrases import find_candidate_phrases
from mrc_cli.tasks.zero_pronoun import UNMARKED_ZERO_PRONOUN


@pytest.mark.parametrize(
    "marked",
    [
        "厨师切好了土豆，|放进锅里。",
        "厨师切好了土豆，徒弟烧开了水。",
        "他很累，但是|还在坚持。",
        "她走进书房，|把窗户关上了。",
        "弟弟毕业了，|打算去南方。他的朋友留在北方。",
        "我们到了山顶，下雨了。",
    ],
)
def test_gaps_are_at_clauses_without_a_subject(marked):
    expected = [marked.index("|")] if "|" in marked else []
    assert list(find_subject_gaps(marked.replace("|", ""))) == expected


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("这把剪刀生锈了，", "这把剪刀"),
        ("门口来了两个警察，", "两个警察"),
        ("记者调查了事故，", "记者"),
        ("我母亲种了青菜，", "我母亲"),
        ("他扶起了摔倒的老人，", "摔倒的老人"),
        ("村里来了一位退休教师，", "一位退休教师"),
    ],
)
def test_candidates_include_phrases_with_mistagged_words(text, phrase):
    assert phrase in [text[start:end] for start, end in find_candidate_phrases(text, len(text))]


@given(st.lists(st.sampled_from([*"他的了这把小王一个，。《》 \n·a", "老师", "走", "检查"])))
def test_gaps_and_candidates_are_inside_any_text(words):
    text = "".join(words)
    for record in detect_gap_records(text, "p"):
        spans = find_candidate_phrases(text, record["gap"])
        assert spans
        assert all(0 <= start < end <= record["gap"] < len(text) for start, end in spans)


def test_record_of_a_long_text_is_an_excerpt_with_its_offset():
    text = "老师很好。" * 300 + "医生来了，带着药箱。"
    record = list(detect_gap_records(text, "p"))[-1]
    assert (record["context_start"], record["gap"], record["context"]) == (505, 1000, text[505:])


def test_preparation_yields_unlabelled_records_or_an_error(tmp_path):
    (path := tmp_path / "text.txt").write_text("医生来了，带着药箱。", "utf-8")
    (record,) = Preparation([str(path)], task=UNMARKED_ZERO_PRONOUN)
    assert (record["gap"], "answers" in record) == (5, False)
    path.write_text("医生带着药箱。", "utf-8")
    with pytest.raises(MrcError, match="a clause without a subject"):
        list(Preparation([str(path)], task=UNMARKED_ZERO_PRONOUN))
