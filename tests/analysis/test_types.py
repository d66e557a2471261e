import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.analysis.types import TYPE_LABELS, get_type_label


def build_record(question, answer, lang="en", context=None):
    context = context or answer
    answers = [{"text": answer, "start": context.index(answer) if answer in context else None}]
    return {"question": question, "context": context, "answers": answers, "lang": lang}


@pytest.mark.parametrize("taxonomy", TYPE_LABELS)
def test_nonempty_annotation_overrides_estimate(taxonomy):
    record = build_record("Who rowed?", "Ann")
    assert get_type_label({**record, f"{taxonomy}_type": "ENTITY"}, taxonomy) == ("ENTITY", False)
    assert get_type_label({**record, f"{taxonomy}_type": 0}, taxonomy) == ("0", False)
    assert get_type_label({**record, f"{taxonomy}_type": " "}, taxonomy) == (
        get_type_label(record, taxonomy)[0],
        True,
    )


@pytest.mark.parametrize(
    ("lang", "question", "answer", "expected"),
    [
        ("en", "When did it open?", "May 2017", "time"),
        ("en", "How many came?", "1500", "other-numeric"),
        ("en", "Who rowed?", "Ann Lee", "person"),
        ("en", "Where is it?", "Port Elm", "location"),
        ("en", "What runs it?", "the Harbour Trust", "other-entity"),
        ("en", "What sank?", "the old ferry", "noun-phrase"),
        ("en", "What is it like?", "very expensive", "adjective-phrase"),
        ("en", "Why did she go?", "to mend the nets", "verb-phrase"),
        ("en", "Where is it?", "under the bridge", "prepositional-phrase"),
        ("en", "Why did it stop?", "the tide was low", "clause"),
        ("en", "What is shown?", "…", "other"),
        ("zh", "茶厂哪年开业？", "1998年", "time"),
        ("zh", "船上有多少人？", "三十人", "other-numeric"),
        ("zh", "茶厂在哪里？", "杭州", "location"),
        ("zh", "他写了什么？", "《听雨》", "other-entity"),
        ("zh", "船上装着什么？", "很多的粮食", "noun-phrase"),
        ("vi", "Hội chợ mở khi nào?", "tháng 5 năm 2017", "time"),
        ("vi", "Ai lái tàu?", "Nguyễn Văn Nam", "person"),
        ("vi", "Y tá làm gì?", "kiểm tra huyết áp", "verb-phrase"),
        ("vi", "Giá vé thế nào?", "rất đắt", "adjective-phrase"),
    ],
)
def test_answer_type_is_estimated(lang, question, answer, expected):
    assert get_type_label(build_record(question, answer, lang), "answer") == (expected, True)


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What does the ferry carry?", "timber", "word-matching"),
        ("What cargo does the ferry haul each morning?", "timber", "paraphrasing"),
        ("What material gets shipped?", "timber", "single-sentence"),
        ("Who built the morning ferry?", "Ann Lee", "multi-sentence"),
        ("What does the ferry carry?", "coal", "ambiguous"),
    ],
)
def test_reasoning_type_is_estimated(question, answer, expected):
    context = "The ferry can carry timber each morning. Ann Lee designed it."
    assert (
        get_type_label(build_record(question, answer, context=context), "reasoning")[0] == expected
    )


def test_unclassifiable_records_get_fallback_labels():
    record = {"question": "Who rowed?", "context": "The boat is red."}
    assert get_type_label(record, "answer")[0] == "unlabelled"
    assert get_type_label({**record, "answers": []}, "answer")[0] == "no answer"
    assert get_type_label({**record, "answers": []}, "reasoning")[0] == "ambiguous"
    assert {
        get_type_label(build_record("Qui rame ?", "Anne", "fr"), taxonomy)[0]
        for taxonomy in TYPE_LABELS
    } == {"unknown"}


@given(
    st.text("ab A1.。的是 \n\u0301ở", min_size=1).filter(str.strip),
    st.sampled_from(["zh", "vi", "en"]),
)
def test_any_text_gets_a_standard_label(text, lang):
    for taxonomy, labels in TYPE_LABELS.items():
        assert get_type_label(build_record(text, text, lang), taxonomy)[0] in labels


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("Noun Phrase", "noun-phrase"),
        ("YES_NO", "YES_NO"),
        (["time", "Person", "person"], "person"),
        ({"a": None, "b": "clause"}, "clause"),
        ("['time', 'time']", "time"),
    ],
)
def test_annotated_type_is_normalised(annotation, expected):
    assert get_type_label({"answer_type": annotation}, "answer") == (expected, False)
