import json
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.analysis.corpus import Corpus, Options, statistics
from mrc_cli.analysis.corpus import corpus as corpus_module
from mrc_cli.analysis.corpus.lengths import summarise_lengths
from mrc_cli.analysis.corpus.reading import read_corpora
from mrc_cli.datasets import prepare_records
from mrc_cli.errors import MrcError

FERRY = "The red ferry carries 12 cars (and bikes), sheep and timber. The ferry leaves at dawn."
MILL = "Ann built the mill."


def build_record(answers, question="What is carried?", context=FERRY, **fields):
    return {"question": question, "context": context, "answers": answers, **fields}


RECORDS = [
    build_record(
        ["12 cars", "12 cars", "cars"], "What does the ferry carry?", split="train", title="A"
    ),
    build_record([], "Who owns the ferry?", split="train", title="A"),
    build_record(["Ann"], "Who built the mill?", MILL, split="dev", title="B"),
    build_record(None, "When was it built?", MILL, split="dev", title="B"),
]


def compute_table(records, section, name, **options):
    rows = statistics([Corpus("custom", prepare_records(records))], [section], Options(**options))
    return [row for row in rows if row["table"] == name]


def count_reasons(records):
    return Counter(row["reason"] for row in compute_table(records, "problems", "items"))


def test_overview_reports_each_split_and_total():
    train, dev, total = compute_table(RECORDS, "overview", "overview")
    assert (train["unanswerable_percent"], dev["unanswerable_percent"]) == (50, 0)
    assert total == {
        "section": "overview",
        "table": "overview",
        "source": "custom",
        "split": "all",
        "articles": 2,
        "passages": 2,
        "questions": 4,
        "unlabelled": 1,
        "unanswerable_percent": 33.33,
        "unit": "word",
        "mean_question_length": 4.25,
        "mean_answer_length": 1.5,
        "mean_context_length": 10,
        "vocabulary_size": 24,  # 13 in FERRY, 3 more in MILL, 8 more in the questions
    }


def test_length_buckets_count_each_passage_once():
    rows = compute_table(RECORDS, "lengths", "buckets", unit="char")
    total = [
        (row["part"], row["bucket"], row["count"])
        for row in rows
        if row["split"] == "all" and row["count"]
    ]
    assert total[-3:] == [("answer", "0-5", 1), ("answer", "6-10", 1), ("context", "0-250", 2)]


@given(st.lists(st.integers(0, 300), min_size=1))
def test_limits_are_nearest_rank_percentiles(lengths):
    actual = summarise_lengths(sorted(lengths))
    for name, per_mille in [("limit_95", 950), ("limit_98", 980), ("limit_99_9", 999)]:
        candidate_limits = (
            n for n in lengths if 1000 * sum(m <= n for m in lengths) >= per_mille * len(lengths)
        )
        assert actual[name] == min(candidate_limits)


def test_summary_of_uniform_lengths():
    actual = summarise_lengths(range(1, 1001))
    assert list(actual.values()) == [1000, 500.5, 500.5, 1000, 950, 980, 999]


def test_vocabulary_excludes_stop_words_and_numbers():
    rows = compute_table(RECORDS, "vocabulary", "words", top=99)
    total = {row["word"]: row["count"] for row in rows if row["part"] == "all"}
    assert list(total.items())[:2] == [("ferry", 4), ("built", 3)]
    assert not {"the", "who", "12", "."} & set(total)


def test_vocabulary_distinguishes_tones_in_nfc_and_nfd():
    text = "Dưa, dừa, dừa, dứa, dứa, dứa."
    records = [
        build_record([], "Gì?", unicodedata.normalize(form, text), lang="vi")
        for form in ("NFC", "NFD")
    ]
    rows = [
        row for row in compute_table(records, "vocabulary", "words") if row["part"] == "context"
    ]
    assert [(row["word"], row["count"]) for row in rows] == [("dứa", 6), ("dừa", 4), ("dưa", 2)]


def test_type_counts_sum_to_total_and_flag_estimates():
    records = [*RECORDS[:3], {**RECORDS[3], "question_type": "date"}]
    rows = [row for row in compute_table(records, "types", "shares") if row["split"] == "all"]
    for taxonomy in ("question", "answer", "reasoning"):
        assert sum(row["count"] for row in rows if row["kind"] == taxonomy) == 4
    actual = {row["type"]: (row["percent"], row["estimated"]) for row in rows[:8] if row["count"]}
    assert actual == {"who": (50, True), "what": (25, True), "date": (25, False)}


def test_types_are_bucketed_by_answer_length():
    records = [
        build_record(["sheep"]),
        build_record(["sheep"]),
        build_record([FERRY[:29]]),
        build_record([FERRY]),
    ]
    rows = [
        row
        for row in compute_table(records, "types", "by-answer-length")
        if row["kind"] == "question"
    ]
    assert [row["percent"] for row in rows] == [50, 25, 0, 25, 0]


def test_human_scores_average_over_annotators():
    # The third annotator has one of two words correct: F1 2/3.
    rows = compute_table(RECORDS, "human", "scores")
    assert [row["annotator"] for row in rows] == [None, "1", "2", "3"]
    assert (rows[0]["em"], rows[0]["f1"]) == pytest.approx((200 / 3, 800 / 9), abs=0.01)


@pytest.mark.parametrize("by_name", [True, False])
def test_agreement_compares_label_field(by_name):
    label_lists = [
        ["a", "a", "a"],
        ["a", "A ", "b"],
        ["b", "b", "b"],
        ["a", "b", "c"],
        ["a", None, ""],
    ]
    labels = [dict(zip("123", row, strict=True)) if by_name else row for row in label_lists]
    records = [{"id": n, "topic": annotations} for n, annotations in enumerate(labels)]
    overall, *pairs = compute_table(records, "agreement", "kappa", labels="topic")
    assert (overall["count"], overall["kappa"]) == (4, pytest.approx(22 / 82))
    assert [row["annotators"] for row in pairs] == [["1", "2"], ["1", "3"], ["2", "3"]]
    assert pairs[0]["kappa"] == pytest.approx(0.5)
    disagreements = compute_table(records, "agreement", "disagreements", labels="topic")
    assert [str(row["id"]) for row in disagreements] == ["1", "3"]


def test_agreement_compares_answerability():
    votes = [("sheep", "timber"), ("sheep", None), (None, None), (None, None)]
    records = [
        build_record([{"text": text} for text in pair], id=str(n)) for n, pair in enumerate(votes)
    ]
    assert compute_table(records, "agreement", "kappa")[1]["kappa"] == pytest.approx(0.5)
    (row,) = compute_table(records, "agreement", "disagreements")
    assert (row["id"], row["given"]) == ("1", {"1": "answerable", "2": "unanswerable"})


@pytest.mark.parametrize(
    ("section", "labels", "cause"),
    [
        ("human", None, "one annotator"),
        ("agreement", None, "one annotator"),
        ("agreement", "topic", "one annotator"),
        ("agreement", "tpoic", "no record has the field 'tpoic'"),
    ],
)
def test_inapplicable_section_error_states_cause(section, labels, cause):
    with pytest.raises(MrcError, match=cause):
        compute_table([build_record(["sheep"], topic=["a"])], section, "", labels=labels)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["sheep", "sheep and timber"], []),
        (["12 cars (and bikes)"], []),
        (["goats"], ["not-in-passage"]),
        ([" sheep"], ["stray-space"]),
        (["timber."], ["stray-punctuation"]),
        ([", sheep"], ["stray-punctuation"]),
        (["and bikes)"], ["stray-punctuation"]),
        (["heep"], ["inside-word"]),
        (["2 cars"], ["inside-word"]),
        (["sheep", "dawn"], ["no-overlap"]),
        (["sheep", "12 cars (and bikes), sheep and timber"], ["lengths-differ"]),
    ],
)
def test_suspect_answers_are_reported_by_reason(answers, expected):
    assert list(count_reasons([build_record(answers)])) == [
        *expected,
        "short-passage",
        "few-questions",
    ]


@pytest.mark.parametrize(
    ("lang", "context", "word", "partial_word"),
    [
        ("zh", "我们在北京学习。", "北京", "京学习"),
        ("vi", "Họ ở thư viện tỉnh.", "thư viện", "viện tỉnh"),
    ],
)
def test_boundary_inside_segmented_word_is_reported(lang, context, word, partial_word):
    assert (
        count_reasons([build_record([partial_word], context=context, lang=lang)])[
            "inside-segmented-word"
        ]
        == 1
    )
    assert (
        count_reasons([build_record([word], context=context, lang=lang)])["inside-segmented-word"]
        == 0
    )


def test_abbreviation_full_stop_is_not_stray_punctuation():
    assert not count_reasons([build_record(["U.S."], context="It is in the U.S. now.")])[
        "stray-punctuation"
    ]


def test_duplicates_and_sourcing_violations_are_reported():
    long_passage = FERRY * 4
    clean = [
        build_record(["sheep"], f"What is load {n}?", long_passage, id=n, split="train")
        for n in range(3)
    ]
    assert not count_reasons(clean)
    assert count_reasons([*clean, clean[0]]) == {"repeated-id": 1, "repeated-question": 1}
    leaked = build_record(["sheep"], context=long_passage, id=0, split="dev")
    assert count_reasons([*clean, leaked]) == {"shared-passage": 1, "few-questions": 1}
    assert (
        count_reasons([build_record([], context="a | $ | % | " * 30)])["symbol-heavy-passage"] == 1
    )


def test_repaired_offset_is_reported():
    questions = [
        {"id": name, "question": f"{name}?", "answers": [{"text": "mill", "answer_start": start}]}
        for name, start in [("right", 14), ("wrong", 12), ("again", 14)]
    ]
    squad = {"data": [{"paragraphs": [{"context": MILL, "qas": questions}]}]}
    Path("custom.json").write_text(json.dumps(squad))
    rows = statistics(read_corpora(["custom.json"]), ["problems"])
    actual = [(row["id"], row["detail"]) for row in rows if row.get("reason") == "wrong-offset"]
    assert actual == [("wrong", "⟦mill⟧ is at 14")]


def test_error_types_accept_numbers_and_names():
    annotations = [3, "3", "Unclear question", "custom", None, 0]
    rows = compute_table(
        [build_record([], error_type=annotation) for annotation in annotations],
        "problems",
        "error-types",
    )
    percentages = {row["error_type"]: row["percent"] for row in rows}
    assert percentages == {"1": 0, "2": 0, "3": 50, "4": 25, "5": 0, "custom": 25}
    assert not compute_table(RECORDS, "problems", "error-types")


@pytest.mark.parametrize(
    ("sections", "call_count"), [((), 1), (("types", "human", "agreement"), 0), (("problems",), 0)]
)
def test_passage_segmentation_is_lazy_and_cached(monkeypatch, sections, call_count):
    calls, segment_words = [], corpus_module.segment_words
    monkeypatch.setattr(
        corpus_module, "segment_words", lambda *text: calls.append(text) or segment_words(*text)
    )
    statistics([Corpus("custom", prepare_records(RECORDS))], sections)
    assert calls.count((FERRY, "en")) == call_count


def test_cmrc_dev_problem_counts_match_reference(public_data):
    corpora = read_corpora([public_data / "cmrc2018" / "cmrc2018_dev.json"])
    actual = Counter(row.get("reason") for row in statistics(corpora, ["problems"]))
    assert (actual["not-in-passage"], actual["wrong-offset"]) == (193, 7)
