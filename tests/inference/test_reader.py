import threading
import unicodedata
from itertools import count, islice
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli import MrcError
from mrc_cli.commands.answer_view import write_answers
from mrc_cli.commands.options import Format
from mrc_cli.inference.reader import Reader
from tests.toys import (
    FIXTURE_RUN,
    create_byte_tokenizer,
    create_stub_engine,
    create_stub_reader,
    create_unigram_tokenizer,
    create_wordpiece_tokenizer,
)

KEY = "钥匙在蓝色抽屉里。"


def get_span(prediction):
    return prediction["text"], prediction["start"], prediction["end"]


def test_answer_is_not_expanded_to_white_space():
    reader = create_stub_reader(
        create_unigram_tokenizer(["石桥", "下面", "在", "等着"]), "石桥", "下面"
    )
    prediction = reader.answer("小船停在哪里？", "傍晚时分那条小船停在石桥下面等着涨潮")
    assert get_span(prediction) == ("石桥下面", 10, 14)


def test_answer_is_sliced_from_the_context():
    reader = create_stub_reader(create_wordpiece_tokenizer("叫作云间一号并"), "叫", "并")
    prediction = reader.answer("新茶叫什么？", "茶厂把今年的新茶叫作“云间Pro一号”并在四月上市。")
    assert get_span(prediction) == ("叫作“云间Pro一号”并", 8, 20)


def test_decomposed_vietnamese_gives_the_same_answer():
    text = unicodedata.normalize("NFD", "Hội chợ sách năm nay mở ở Huế")
    prediction = create_stub_reader(create_wordpiece_tokenizer("huế"), "huế").answer("Ở đâu?", text)
    assert get_span(prediction) == (unicodedata.normalize("NFD", "Huế"), 36, 41)


def test_long_question_is_truncated_and_long_context_is_fully_read():
    engine = create_stub_engine(create_wordpiece_tokenizer(KEY), "蓝", "屉")
    prediction = Reader(engine).answer("钥" * 260, "今天没有新消息。" * 300 + KEY)
    assert get_span(prediction) == ("蓝色抽屉", 2403, 2407)
    assert prediction["question_shortened"] is True
    assert max(engine.runtime.window_lengths) <= 384


@pytest.mark.parametrize(
    "tokenizer",
    [create_wordpiece_tokenizer(""), create_unigram_tokenizer([]), create_byte_tokenizer()],
)
def test_blank_contexts_give_no_answer(tokenizer):
    records = [
        {"id": index, "question": "a?", "context": text}
        for index, text in enumerate(["", " \n", "\u200b"])
    ]
    results = list(create_stub_reader(tokenizer).predict(records, always_answer=True))
    assert [(record["id"], *get_span(record["prediction"])) for record in results] == [
        (index, None, None, None) for index in range(3)
    ]


@pytest.mark.parametrize("tokenizer", [create_wordpiece_tokenizer("红色"), create_byte_tokenizer()])
def test_top_k_returns_only_distinct_spans(tokenizer):
    prediction = create_stub_reader(tokenizer).answer(
        "什么颜色？", "红色", top_k=20, always_answer=True
    )
    assert sorted(candidate["text"] for candidate in [prediction, *prediction["alternatives"]]) == [
        "红",
        "红色",
        "色",
    ]


def test_repeated_answer_pools_confidence_and_cites_first_occurrence():
    reader = create_stub_reader(create_wordpiece_tokenizer("bảy"), "bảy", null=0)
    prediction = reader.answer("Mấy giờ?", "bảy")
    assert prediction["confidence"] == 1.0
    results = reader.predict([{"question": "Mấy giờ?", "documents": ["bảy"] * 500}], read_all=True)
    assert next(results)["prediction"] == {**prediction, "document": 0}


def test_max_answer_length_depends_on_language():
    reader = create_stub_reader(create_wordpiece_tokenizer("甲乙丙 x y z"), "甲", "丙")
    assert reader.answer("什么？", "甲" + "乙" * 60 + "丙")["end"] == 62
    reader = create_stub_reader(create_wordpiece_tokenizer("x y z"), "x", "z")
    assert reader.answer("What?", "x " + "y " * 60 + "z")["text"] is None


def test_only_always_answerable_datasets_force_an_answer():
    records = [{"question": "b?", "context": "b", "dataset": name} for name in ("squad", "squad2")]
    results = create_stub_reader(create_wordpiece_tokenizer("b")).predict(records)
    assert [record["prediction"]["text"] for record in results] == ["b", None]


def test_fields_pass_through_and_invalid_records_keep_their_order():
    valid = {"question": "a?", "context": "b a", "extra": {"n": 1}, "prediction": "old"}
    results = list(
        create_stub_reader(create_wordpiece_tokenizer("b")).predict([{"context": "b"}, valid, 7])
    )
    assert results[0] == {"context": "b", "prediction": {"error": "no 'question' field", "line": 1}}
    assert results[1] | {"prediction": "old"} == valid and results[1]["prediction"]["start"] == 2
    assert results[2]["prediction"]["line"] == 3


def test_unsupported_language_is_rejected_unless_overridden():
    with pytest.raises(MrcError, match="reads en, and this record is in 'zh'"):
        create_stub_reader(create_wordpiece_tokenizer(KEY), "蓝", languages=("en",)).answer(
            "在哪里？", KEY
        )
    overridden = create_stub_reader(
        create_wordpiece_tokenizer(KEY), "蓝", languages=("en",), lang="zh"
    )
    assert overridden.answer("在哪里？", KEY)["text"] == "蓝"


def test_missing_reader_fails_only_its_language():
    engine = create_stub_engine(create_wordpiece_tokenizer(""))

    def select_engine(lang, task):
        if lang == "zh":
            raise MrcError("no reader")
        return engine

    english, chinese = {"question": "a?", "context": "a"}, {"question": "谁？", "context": KEY}
    results = Reader(select_engine).predict([english, chinese, english])
    assert [record["prediction"].get("error") for record in results] == [None, "no reader", None]


def test_infinite_input_has_bounded_prefetch():
    numbers = count()
    records = ({"id": number, "question": "a?", "context": "a"} for number in numbers)
    results = create_stub_reader(create_wordpiece_tokenizer("")).predict(records)
    assert [record["id"] for record in islice(results, 50)] == list(range(50))
    results.close()
    assert next(numbers) < 60


def test_long_context_has_bounded_pending_windows():
    engine = create_stub_engine(create_wordpiece_tokenizer("hôm nay trời nắng ."), "nắng")
    submit, pending_counts = engine.runtime.submit, [0]

    def submit_and_count(window):
        future = submit(window)
        result = future.result
        pending_counts.append(pending_counts[-1] + 1)
        future.result = lambda: (pending_counts.append(pending_counts[-1] - 1), result())[1]
        return future

    engine.runtime.submit = submit_and_count
    prediction = Reader(engine).answer(
        "Trời thế nào?", "Hôm nay trời nắng. " * 50_000, read_all=True
    )
    assert prediction["text"] == "nắng" and 0 <= prediction["confidence"] <= 1
    assert len(engine.runtime.window_lengths) > 900 and max(pending_counts) < 30


def test_prediction_is_yielded_before_next_record_arrives():
    answered = threading.Event()

    def generate_records():
        yield {"question": "a?", "context": "a"}
        assert answered.wait(20)

    results = create_stub_reader(create_wordpiece_tokenizer("")).predict(generate_records())
    assert next(results)["prediction"]["text"] == "a"
    answered.set()
    assert list(results) == []


def test_blank_context_loads_no_model():
    prediction = Reader.load().answer("Где?", " ")
    assert (prediction["text"], prediction["confidence"]) == (None, 1.0)


def test_unknown_option_is_named_in_the_error():
    reader = create_stub_reader(create_wordpiece_tokenizer(""))
    with pytest.raises(MrcError, match=r"unknown option 'topk'\. Did you mean 'top_k'"):
        reader.answer("a?", "a", topk=3)
    with pytest.raises(MrcError, match=r"unknown option 'beam'\. The options are top_k"):
        list(reader.predict([], beam=3))


@pytest.mark.parametrize("output_format", list(Format))
def test_every_output_format_shows_question_truncation(output_format, tmp_path):
    reader = create_stub_reader(create_wordpiece_tokenizer(""))
    for question, is_truncated in [("Who? " * 100, True), ("Who?", False)]:
        records = reader.predict([{"question": question, "context": "a"}])
        write_answers(records, output_format, tmp_path / "answers", force=True)
        output = (tmp_path / "answers").read_text(encoding="utf-8")
        assert ("shortened" in output or "truncated" in output) == is_truncated


@pytest.mark.parametrize(
    "invalid_line",
    ["{broken", '{"context": "a"}', '{"question": "a?", "context": "a", "answers": [[[1]]]}'],
)
def test_load_error_keeps_its_message_and_line(invalid_line):
    Path("data.jsonl").write_text(f'{{"question": "a?", "context": "a"}}\n{invalid_line}\n')
    _, rejected = mrc_cli.load("data.jsonl")
    assert rejected["prediction"]["line"] == 2
    assert list(create_stub_reader(create_wordpiece_tokenizer("")).predict([dict(rejected)])) == [
        rejected
    ]


def test_valid_record_with_previous_error_is_answered():
    record = {"question": "a?", "context": "a", "prediction": {"error": "no reader", "line": 9}}
    (result,) = create_stub_reader(create_wordpiece_tokenizer("")).predict([record])
    assert result["prediction"]["text"] == "a" and "error" not in result["prediction"]


@pytest.mark.parametrize("is_selector", [False, True])
def test_close_is_idempotent_and_prevents_further_use(is_selector):
    engine = create_stub_engine(create_wordpiece_tokenizer(""))
    with Reader((lambda lang, task: engine) if is_selector else engine) as reader:
        assert reader.answer("a?", "a")["text"] == "a"
    reader.close()
    assert engine.runtime.close_count == 1
    with pytest.raises(MrcError, match="the reader is closed"):
        reader.answer("a?", "a")


@pytest.mark.parametrize("repeat_count", [1, 1000])
def test_close_interrupts_predict_and_stops_threads(repeat_count):
    initial_threads = set(threading.enumerate())
    record = {"question": "多高", "context": "桥桥 红 三米 的书。" * repeat_count}
    with Reader.load(FIXTURE_RUN) as reader:
        results = reader.predict([record] * 200)
        next(results)
    with pytest.raises(MrcError, match="the reader is closed"):
        next(results)
    for thread in set(threading.enumerate()) - initial_threads:
        if thread.name.startswith("mrc-"):
            thread.join(20)
            assert not thread.is_alive()


def test_csv_row_with_extra_cells_keeps_its_error(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("question,context\nWho rows?,Mara steers, and Ivo rows\n", encoding="utf-8")
    with Reader.load("sliding-window") as reader:
        (record,) = reader.predict(mrc_cli.load(path))
    assert "more cells than the header" in record["prediction"]["error"]
