from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.analysis import FACETS
from mrc_cli.analysis.breakdown import compute_group_rows, compute_total_rows
from mrc_cli.analysis.comparison import iter_comparisons
from mrc_cli.analysis.display_names import shorten_source_names
from mrc_cli.analysis.facet_analysis import analyse_predictions
from mrc_cli.analysis.facets import FacetOptions, parse_edges
from mrc_cli.analysis.human_scores import compute_human_scores
from mrc_cli.analysis.lengths import Unit
from mrc_cli.analysis.wrong_answers import find_wrong_answers
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.scoring import evaluate
from mrc_cli.records import ErrorRecord

CONTEXT = "Old grey boats wait under one stone bridge until high tide"


def make_answer(text):
    return {"text": text, "start": CONTEXT.index(text) if text else None}


def make_record(gold_texts, predicted, **fields):
    base = {"question": "Where do boats wait?", "context": CONTEXT, "lang": "en"}
    answers = {} if gold_texts is None else {"answers": [make_answer(gold) for gold in gold_texts]}
    return {**base, **answers, "prediction": make_answer(predicted), **fields}


def compute_rows(records, by, **options):
    return compute_group_rows(
        analyse_predictions({"a": records}, [by], FacetOptions(**options)), by
    )


def count_by_group(records, by, **options):
    return [(row["group"], row["count"]) for row in compute_rows(records, by, **options)]


def test_groups_have_scores_and_intervals():
    short, long, no_answer = compute_rows(
        [
            make_record([], None),
            make_record(["one stone bridge"], "stone bridge"),
            make_record(["bridge", "one stone bridge"], "bridge"),
            make_record(["stone bridge"], "tide"),
        ],
        "answer-length",
    )
    assert (short["group"], short["count"], short["em"], short["f1"]) == ("0-2", 2, 50, 50)
    assert short["f1_ci"] == [0, 100]
    assert (long["group"], long["em"], long["f1"], long["unit"]) == ("3-4", 0, 80, "word")
    assert (no_answer["group"], no_answer["em"]) == ("no answer", 100)


def test_bucket_edges_are_inclusive_in_the_selected_unit():
    records = [make_record([gold], "tide") for gold in ("tide", "stone", "bridge", "stone bridge")]
    assert count_by_group(records, "answer-length", edges=(5.0, 6.0), unit=Unit.CHAR) == [
        ("0-5", 2),
        ("6", 1),
        (">6", 1),
    ]
    assert count_by_group(records, "context-length", edges=(10.0, 11.0)) == [("11", 4)]
    assert count_by_group(records, "question-length", edges=(3.0,)) == [(">3", 4)]


@pytest.mark.parametrize("text", ["", "5,5", "9,3", "a", "1,,2", "nan", "1,inf"])
def test_invalid_edges_raise_usage_error(text):
    with pytest.raises(UsageError, match="ascending numbers"):
        parse_edges(text)


@pytest.mark.parametrize(("by", "edges"), [("answer-length", (0.5,)), ("confidence", (50.0,))])
def test_edges_that_no_facet_accepts_raise_usage_error(by, edges):
    with pytest.raises(UsageError, match="no selected facet accepts --buckets"):
        count_by_group([make_record(["tide"], "tide")], by, edges=edges)


def test_position_and_confidence_group_by_range():
    records = [
        make_record(["Old"], None, prediction={"text": "Old", "confidence": 0.5}),
        make_record(["tide"], None, prediction={"text": "Old", "confidence": 0.51}),
        make_record([], None),
    ]
    assert count_by_group(records, "answer-position") == [
        ("≤0.2", 1),
        (">0.8", 1),
        ("no answer", 1),
    ]
    assert count_by_group(records, "confidence", edges=(0.5,)) == [
        ("≤0.5", 1),
        (">0.5", 1),
        ("unknown", 1),
    ]


def test_field_facet_sorts_numbers_before_text():
    values = [10, "9", 9, "b", True, None, ["x"]]
    records = [make_record(["tide"], "tide", meta={"category": value}) for value in values]
    assert count_by_group(records, "meta.category") == [
        ("9", 2),
        ("10", 1),
        ('["x"]', 1),
        ("b", 1),
        ("true", 1),
        ("(missing)", 1),
    ]
    assert count_by_group(records[:3], "meta.category", edges=(9.5,)) == [("≤9.5", 2), (">9.5", 1)]


def test_annotated_type_overrides_estimated_type():
    records = [make_record(["tide"], "tide"), make_record(["tide"], "tide", question_type="custom")]
    estimated = {
        row["group"]: row.get("estimated") for row in compute_rows(records, "question-type")
    }
    assert estimated == {"where": True, "custom": None}


def test_unlabelled_records_are_grouped_by_predicted_answer():
    rows = compute_rows(
        [make_record(None, "one stone bridge"), make_record(None, None)], "answer-length"
    )
    assert [row["group"] for row in rows] == ["3-4", "no answer"]
    assert all(row["based_on"] == "predicted answer" and "f1" not in row for row in rows)
    with pytest.raises(MrcError, match="requires gold answers"):
        compute_rows([make_record(None, "tide")], "error-type")


def test_human_scores_use_leave_one_out():
    # F1 of "stone bridge" against "bridge" is 2/3.
    records = [
        make_record(["bridge", "bridge", "stone bridge"], "tide"),
        make_record(["tide", None], "tide"),
        make_record(["tide"], "tide"),
    ]
    scores = {row["annotator"]: row for row in compute_human_scores(records)}
    assert scores[None]["count"] == 2
    assert scores[None]["em"] == pytest.approx(100 * (2 / 3 + 0) / 2)
    assert scores[None]["f1"] == pytest.approx(100 * (8 / 9 + 0) / 2)
    assert (scores["1"]["count"], scores["1"]["em"]) == (2, 50)
    assert (scores["3"]["count"], scores["3"]["f1"]) == (1, pytest.approx(200 / 3))
    assert compute_human_scores(records[2:]) == []


def test_gap_covers_only_questions_with_a_human_score():
    records = [make_record(["tide", "tide"], "high tide"), make_record(["tide"], "tide")]
    [row] = compute_rows(records, "answerable")
    assert (row["em"], row["human_count"], row["human_em"], row["gap_em"]) == (50, 1, 100, 100)
    assert row["gap_f1"] == pytest.approx(100 / 3)


def test_table_has_column_per_reader_and_gap_to_best_reader():
    readers = {
        "out/weak.jsonl": [make_record(["tide", "tide"], "boats")],
        "out/good.jsonl": [make_record(["tide", "tide"], "high tide")],
    }
    analysis = analyse_predictions(readers, ["answerable"])
    [comparison] = iter_comparisons(
        analysis.facets["answerable"],
        compute_group_rows(analysis, "answerable"),
        compute_total_rows(analysis),
    )
    assert comparison.build_tables()[0][0] == {
        "by answerable": "answerable",
        "count": 1,
        "weak f1": "0.0 ±0.0",
        "good f1": "66.7 ±0.0",
        "human f1": "100.0",
        "difference from best reader": "+33.3",
    }


def test_table_shows_human_count_for_partial_coverage():
    records = [make_record(["tide", "tide"], "tide"), make_record([], "tide", official_data=False)]
    analysis = analyse_predictions({"a": records}, ["answerable"])
    rows = compute_group_rows(analysis, "answerable")
    [comparison] = iter_comparisons(
        analysis.facets["answerable"], rows, compute_total_rows(analysis)
    )
    assert comparison.build_tables()[0][-1] == {
        "by answerable (unofficial data)": "(all)",
        "count": 2,
        "em": "50.0 ±50.0",
        "f1": "50.0 ±50.0",
        "human count": 1,
        "human f1": "100.0",
        "gap": "+0.0",
    }


def test_short_names_are_unique():
    names = shorten_source_names(["a/x.jsonl", "b/x.jsonl", "human.json", "runs/lr-0.1"])
    assert len({*names.values(), "human"}) == 5
    assert names["runs/lr-0.1"] == "lr-0.1"


def test_wrong_answers_are_matched_by_id_regardless_of_order():
    def make_predictions(*predicted):
        return [make_record(["tide"], text, id=str(n)) for n, text in enumerate(predicted)]

    readers = {
        "a": make_predictions("tide", "Old", "Old"),
        "b": make_predictions("grey", "tide", "grey")[::-1],
    }
    [wrong] = find_wrong_answers(analyse_predictions(readers, [], keep_records=True))
    assert wrong.to_record([]) == {
        **readers["a"][2],
        "other_predictions": {"b": make_answer("grey")},
    }


WORDS = CONTEXT.split()
PHRASES = st.builds(lambda i, n: " ".join(WORDS[i : i + n]), st.integers(0, 10), st.integers(1, 4))
RECORDS = st.one_of(
    st.builds(
        make_record,
        st.none() | st.lists(st.none() | PHRASES, max_size=3),
        st.none() | PHRASES,
        category=st.sampled_from(["x", "y", None]),
        lang=st.sampled_from(["en", "fr"]),
    ),
    st.builds(make_record, st.lists(PHRASES, max_size=1), st.none(), prediction=st.none()),
    st.just(ErrorRecord({}, "not JSON", 3).to_record()),
    st.just({"answers": [make_answer("tide")], "prediction": make_answer("tide")}),
)


@given(st.lists(RECORDS, max_size=7), st.sampled_from([None, "cmrc"]))
def test_group_scores_sum_to_evaluate_scores(records, metric):
    records = [make_record(["tide"], "high tide", category="x"), *records]
    [expected] = evaluate(records, metric=metric)
    analysis = analyse_predictions({"a": records}, [*FACETS, "category"], metric=metric)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "mrc_cli.analysis.breakdown._compute_cached_intervals", lambda *_: {}
        )  # skip bootstrap
        for name in analysis.facets:
            sums = Counter()
            for row in compute_group_rows(analysis, name):
                sums["count"] += row["count"]
                for score in ("em", "f1"):
                    sums[score] += row[score] * row["count"] / expected["count"]
            assert sums == pytest.approx({key: expected[key] for key in sums}, abs=1e-4), name


def test_annotator_answers_are_excluded_from_their_references():
    answers = [{"text": "tide", "annotator": "a"}, {"text": "tide", "annotator": "a"}]
    record = {"lang": "en", "answers": answers}
    assert compute_human_scores([record]) == []
    second_annotator_answer = {"text": "bridge", "annotator": "b"}
    rows = compute_human_scores([{**record, "answers": [*answers, second_annotator_answer]}])
    assert [(row["count"], row["em"]) for row in rows] == [(1, 0)] * 3
