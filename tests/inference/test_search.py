import random
import threading
from concurrent.futures import Future
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli import MrcError, Reader
from mrc_cli.retrieval import passage_index
from tests.toys import create_stub_engine, create_stub_reader, create_wordpiece_tokenizer

FILLER = "Rain fell over fields. " * 25
ANSWER_SENTENCE = "The boathouse code is zebra."
QUESTION = "What is the boathouse code?"


def build_text(**sentences):
    """Build forty paragraphs. `p7="…"` adds a sentence to the eighth."""
    return "\r\n\r\n".join(f"{FILLER}{sentences.get(f'p{index}', 'Yes.')}" for index in range(40))


def create_engine(null=7.0, **fields):
    """Create an engine whose margin is `10 - null` for "zebra", and `-null` for other words."""
    return create_stub_engine(
        create_wordpiece_tokenizer(ANSWER_SENTENCE + FILLER), "zebra", null=null, **fields
    )


def test_confident_answer_stops_early_and_reports_read_fraction():
    text, reader = build_text(p31=ANSWER_SENTENCE), Reader(create_engine())
    prediction, exhaustive = (
        reader.answer(QUESTION, text),
        reader.answer(QUESTION, text, read_all=True),
    )
    assert prediction["start"] == exhaustive["start"] == text.index("zebra")
    assert prediction["read"] == pytest.approx(1 / 40, rel=0.1) and exhaustive["read"] == 1


@pytest.mark.parametrize("always_answer", [False, True])
def test_answer_without_term_overlap_is_found(always_answer):
    text = build_text(p2="The boathouse code was changed.", p39="Type zebra.")
    prediction = Reader(create_engine()).answer(QUESTION, text, always_answer=always_answer)
    assert (prediction["text"], prediction["read"]) == ("zebra", 1)


def test_no_answer_reads_all_passages_up_to_the_limit():
    text, reader = build_text(p2="The boathouse code was changed."), Reader(create_engine())
    prediction, limited = (
        reader.answer(QUESTION, text),
        reader.answer(QUESTION, text, max_passages=4),
    )
    assert (prediction["text"], prediction["read"]) == (None, 1)
    assert limited["text"] is None and limited["read"] == pytest.approx(0.1, abs=0.01)


def test_equal_margins_prefer_the_higher_ranked_passage():
    text = build_text(p1="Not zebra.", p20=ANSWER_SENTENCE)
    prediction = Reader(create_engine()).answer(QUESTION, text, read_all=True, top_k=2)
    assert prediction["start"] == text.rindex("zebra")
    assert prediction["alternatives"][0]["start"] == text.index("zebra")


def test_model_that_never_abstains_does_not_stop_at_its_baseline_margin():
    text = build_text(p2="The boathouse code was changed.", p39="Type zebra.")
    assert Reader(create_engine(null=-20)).answer(QUESTION, text)["text"] == "zebra"


def test_chinese_titles_affect_ranking():
    documents = [{"title": f"第{index}号仓库", "text": "钥匙在蓝色抽屉里。"} for index in range(30)]
    documents[17]["title"] = "船坞"
    reader = create_stub_reader(create_wordpiece_tokenizer("钥匙在蓝色抽屉里"), "抽", "屉")
    (record,) = reader.predict([{"question": "船坞的钥匙在哪？", "documents": documents}])
    assert record["prediction"]["document"] == 17 and record["prediction"]["read"] < 0.2


def test_min_confidence_continues_search_and_suppresses_the_answer():
    reader, text = Reader(create_engine()), build_text(p31=ANSWER_SENTENCE)
    confidence = reader.answer(QUESTION, text)["confidence"]
    assert reader.answer(QUESTION, text, min_confidence=confidence)["text"] == "zebra"
    suppressed = reader.answer(QUESTION, text, min_confidence=confidence + 0.01, top_k=2)
    assert (suppressed["text"], suppressed["below_min_confidence"], suppressed["read"]) == (
        None,
        True,
        1,
    )
    assert suppressed["alternatives"][0]["text"] == "zebra"


def test_repeated_context_is_indexed_and_tokenised_once(monkeypatch):
    build_index = Mock(wraps=passage_index.PassageIndex.build)
    monkeypatch.setattr(passage_index.PassageIndex, "build", build_index)
    engine, text = create_engine(), build_text(**{f"p{index}": f"{index}." for index in range(40)})
    reader = Reader(engine)
    for _ in range(3):
        reader.answer(QUESTION, "".join(text))
    assert (build_index.call_count, engine.featuriser.encode_passage.cache_info().misses) == (1, 40)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_predictions_are_independent_of_timing_and_other_records(seed, stream_count):
    rng = random.Random(seed)
    sentences = [ANSWER_SENTENCE, "Type zebra.", "The code is lost.", "Yes.", "Yes."]
    records = [
        {"question": QUESTION, "context": build_text(**{f"p{index}": rng.choice(sentences)})}
        for index in rng.sample(range(40), 5)
    ]
    records.insert(2, {"question": QUESTION, "context": ANSWER_SENTENCE})
    expected = [
        Reader(create_engine()).answer(QUESTION, record["context"], top_k=3) for record in records
    ]

    engine = create_engine()
    submit, engine.runtime.stream_count = engine.runtime.submit, stream_count

    def submit_with_delay(window):
        future = Future()
        future.set_running_or_notify_cancel()
        scores = submit(window).result()
        threading.Timer(rng.random() / 500, future.set_result, [scores]).start()
        return future

    engine.runtime.submit = submit_with_delay
    assert [record["prediction"] for record in Reader(engine).predict(records, top_k=3)] == expected


def test_invalid_long_text_fails_only_its_record():
    records = [
        {"question": QUESTION, "context": build_text(p9=text)}
        for text in ("\ud800", ANSWER_SENTENCE)
    ]
    invalid, valid = (record["prediction"] for record in Reader(create_engine()).predict(records))
    assert "not valid Unicode" in invalid["error"] and valid["text"] == "zebra"


@pytest.mark.parametrize(
    "options",
    [{"each": True}, {"min_confidence": 80}, {"min_confidence": 0.5, "always_answer": True}],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(MrcError):
        list(Reader(create_engine()).predict([{"question": "a?", "context": "a"}], **options))
