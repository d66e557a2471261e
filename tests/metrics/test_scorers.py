"""Compare each metric with values computed manually from its definition."""

import math
import random
import re
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.evaluation.scoring import evaluate, get_metric
from mrc_cli.metrics import METRICS
from mrc_cli.metrics.overlap import count_common_tokens, measure_longest_common_run

ANSWER_METRICS = [name for name in METRICS if name != "zp"]
OVERLAP_METRICS = [name for name in ANSWER_METRICS if name != "dureader2"]


def build_record(predicted, *golds, lang="en"):
    answers = [{"text": gold, "start": None} for gold in golds]
    return {"lang": lang, "answers": answers, "prediction": {"text": predicted}}


def compute_scores(metric, *records):
    (row,) = evaluate(records, metric=metric)
    return tuple(row[name] for name in get_metric(metric).score_names)


def to_nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("metric", "lang", "predicted", "golds", "em", "f1"),
    [
        ("squad", "en", "The  Red-Fox!", ["redfox"], 1, 1),
        ("squad", "en", "a red fox ran", ["the fox"], 0, 1 / 2),
        ("squad", "en", "go go go", ["go go stop now"], 0, 4 / 7),
        ("squad", "en", "fox red", ["red fox", "dog"], 0, 1),
        ("squad", "en", "theatre", ["atre"], 0, 0),
        ("squad", "en", "“fox”", ["fox"], 0, 0),
        ("squad", "en", "the", [".", "fox"], 1, 0),
        ("squad2", "en", "the", [".", "fox"], 0, 0),
        ("squad2", "en", None, [".", "fox"], 0, 0),
        ("squad2", "en", None, ["."], 1, 1),
        ("squad2", "en", "the", [], 1, 1),
        ("squad2", "en", "an old mill", ["old mill pond"], 0, 4 / 5),
        ("cmrc", "zh", " 《石桥》。", ["石桥"], 1, 1),
        ("cmrc", "zh", "石桥的下面", ["石桥下面"], 0, 4 / 9),
        ("cmrc", "zh", "下面石桥", ["石桥下面"], 0, 1 / 2),
        ("cmrc", "zh", "2018年", ["2018年5月"], 0, 2 / 3),
        ("cmrc", "zh", "Wi-Fi 6路由", ["wifi"], 0, 2 / 5),
        ("cmrc", "zh", "石桥(东)", ["石桥"], 0, 4 / 7),
        ("cmrc", "zh", "石桥…", ["石桥"], 0, 4 / 5),
        ("cmrc", "zh", "cannot", ["can"], 0, 2 / 3),
        ("cmrc", "zh", "36本", ["36.0", "三十六本"], 0, 1 / 3),
        ("dureader-checklist", "zh", "石桥(东),", ["石桥东"], 1, 1),
        ("dureader-checklist", "zh", " 石桥", ["石桥"], 0, 4 / 5),
        ("dureader-checklist", "zh", "Mate 40手机", ["mate手机"], 0, 2 / 3),
        ("dureader-checklist", "zh", "x=3", ["3"], 0, 1 / 2),
        ("dureader-checklist", "zh", "𠀀𠀁", ["𠀀"], 0, 2 / 3),
        ("dureader-checklist", "zh", "3-5天", ["35天"], 0, 1 / 2),
        ("dureader-checklist", "zh", "。", [], 0, 0),
        ("mlqa", "en", "“The fox”", ["fox$"], 1, 1),
        ("mlqa", "vi", "những chiếc xe của Lan", ["xe Lan"], 1, 1),
        ("mlqa", "vi", "the xe", ["xe"], 0, 2 / 3),
        ("mlqa", "vi", to_nfd("Huế"), ["Huế"], 0, 0),
        ("mlqa", "zh", "下面，石桥", ["石桥下面"], 0, 1),
        ("mlqa", "zh", "石桥 B2", ["石 桥b2"], 1, 1),
        ("mlqa", "de", "eine Brücke", ["die Brücke"], 1, 1),
        ("viquad", "vi", "Hội An.", ["hội an"], 1, 1),
        ("viquad", "vi", "Hội", ["Hội An"], 0, 2 / 3),
        ("viquad", "vi", "thư viện của tỉnh", ["thư viện tỉnh"], 0, 6 / 7),
        ("viquad", "vi", to_nfd("Ở HUẾ"), ["ở Huế"], 1, 1),
        ("viquad", "vi", "ở Huế", [to_nfd("Huế")], 0, 2 / 3),
    ],
)
def test_em_and_f1_match_worked_examples(metric, lang, predicted, golds, em, f1):
    assert compute_scores(metric, build_record(predicted, *golds, lang=lang)) == pytest.approx(
        (100 * em, 100 * f1)
    )


@pytest.mark.parametrize("metric", ANSWER_METRICS)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_tone_marks_distinguish_words(metric, form):
    melon, coconut, pineapple = (
        unicodedata.normalize(form, word) for word in ("dưa", "dừa", "dứa")
    )
    assert compute_scores(metric, build_record(coconut, coconut, lang="vi"))[0] == 100
    assert compute_scores(metric, build_record(coconut, melon, pineapple, lang="vi"))[0] < 100


@pytest.mark.parametrize("metric", OVERLAP_METRICS)
@pytest.mark.parametrize("abstention", [None, "", " "])
def test_abstention_is_correct_only_with_no_answer_gold(metric, abstention):
    correct, incorrect = (100, 100), (0, 0)
    assert compute_scores(metric, build_record(abstention)) == correct
    assert compute_scores(metric, build_record(abstention, None, None)) == correct
    assert compute_scores(metric, build_record(abstention, "fox", None)) == correct
    assert compute_scores(metric, build_record("fox", "fox", None)) == correct
    assert compute_scores(metric, build_record(abstention, "fox")) == incorrect
    assert compute_scores(metric, build_record("fox")) == incorrect
    assert compute_scores(metric, build_record("none", None)) == incorrect


@pytest.mark.parametrize("metric", OVERLAP_METRICS)
@pytest.mark.parametrize("prediction", [None, {}, {"error": "too long", "line": 2}])
def test_failed_prediction_is_not_an_abstention(metric, prediction):
    assert compute_scores(
        metric, build_record(None), build_record(None) | {"prediction": prediction}
    ) == (50, 50)


def test_rouge_l_takes_precision_and_recall_from_different_references():
    # The long reference gives precision 4/4, and the short one recall 2/2.
    assert (
        compute_scores("dureader2", build_record("甲乙丙丁", "甲乙丙丁戊己庚辛", "甲丁"))[0] == 100
    )
    # 甲丙丁 is shared: precision 3/4, recall 3/5.
    rouge_l, _ = compute_scores("dureader2", build_record("甲乙 丙丁", "甲丙戊丁。"))
    assert rouge_l == pytest.approx(100 * 2.44 * 0.75 * 0.6 / (0.6 + 1.44 * 0.75))


def test_bleu_pools_clipped_counts_over_the_corpus():
    records = build_record("abcde", "abcdxyz", "abcdxyzxyz"), build_record("aaaa", "aab", "baaab")
    # Matches: 4+3 of 9, 3+2 of 7, 2+1 of 5, 1+0 of 3. Closest lengths: 7, and 3 on the tie with 5.
    expected = math.exp(1 - 10 / 9) * (7 / 9 * 5 / 7 * 3 / 5 * 1 / 3) ** 0.25
    assert compute_scores("dureader2", *records)[1] == pytest.approx(100 * expected)


def test_dureader2_scores_abstentions():
    correct = build_record("甲乙丙丁", "甲乙丙丁")
    assert compute_scores("dureader2", correct, build_record(None, "戊己庚辛")) == pytest.approx(
        (50, 100 / math.e)
    )
    assert compute_scores("dureader2", correct, build_record(None, "戊己庚辛", None)) == (100, 100)
    assert compute_scores("dureader2", build_record(None, "戊己庚辛")) == (0, 0)
    (row,) = evaluate([correct, build_record("戊"), build_record(None, None)], metric="dureader2")
    assert (row["count"], row["rouge_l"], row["bleu4"], row["unlabelled"]) == (1, 100, 100, 2)


texts = st.text("abn THE石桥ừé=.,，(1\u0301", max_size=12)


@pytest.mark.parametrize("metric", ANSWER_METRICS)
@given(st.lists(texts.map(lambda text: text + "水位4米"), min_size=1, max_size=3), st.data())
def test_any_gold_answer_scores_100(metric, golds, data):
    assert compute_scores(metric, build_record(data.draw(st.sampled_from(golds)), *golds)) == (
        100,
        100,
    )


@pytest.mark.parametrize("metric", OVERLAP_METRICS)
@given(texts, texts, texts)
def test_scores_are_maximised_over_gold_answers(metric, predicted, first, second):
    first, second = first + "x", second + "y"
    separate_scores = (
        compute_scores(metric, build_record(predicted, first)),
        compute_scores(metric, build_record(predicted, second)),
    )
    combined_scores = compute_scores(metric, build_record(predicted, first, second))
    assert combined_scores == tuple(map(max, *separate_scores))
    assert all(0 <= value <= 100 for value in combined_scores)


@given(st.lists(st.sampled_from("abc"), max_size=9), st.lists(st.sampled_from("abc"), max_size=9))
def test_overlaps_equal_brute_force(first, second):
    assert count_common_tokens(first, second) == sum(
        min(first.count(t), second.count(t)) for t in "abc"
    )
    runs = ["".join(first[i:j]) for i in range(10) for j in range(i, 10)]
    longest = max(len(run) for run in runs if run in "".join(second))
    assert measure_longest_common_run(first, second) == longest


def test_cmrc_tokens_equal_nltk_tokens():
    from nltk.tokenize import word_tokenize

    cmrc, rng = get_metric("cmrc"), random.Random(0)
    fragments = [
        *string.punctuation,
        *"桥 .,2" * 5,
        *"é２ſ—«»‘„…℃\n\u3000",
        "cannot",
        "wanna",
        "tis",
    ]
    for _ in range(4000):
        text = cmrc.normalise("".join(rng.choices(fragments, k=rng.randrange(8))))
        parts = re.split("(桥)", text)
        expected = [word for part in parts for word in word_tokenize(part, preserve_line=True)]
        assert cmrc.tokens(text) == expected, text


@given(st.lists(st.sampled_from([*"aA .-_\t\x00x1é—", "an", "The"])).map("".join))
def test_squad_ascii_fast_path_matches_reference_normalisation(text):
    stripped = "".join(c for c in text.lower() if c not in ".-_")
    fragments = [
        " " if fragment in ("a", "an", "the") else fragment
        for fragment in re.split(r"(\w+)", stripped)
    ]
    assert get_metric("squad").normalise(text) == " ".join("".join(fragments).split())
