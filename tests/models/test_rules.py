from mrc_cli import Reader

TEXT = "The mill burned down. Anna Berg rebuilt the bridge in spring, with stone from the hill."


def test_sliding_window_selects_the_span_adjacent_to_question_words():
    reader = Reader.load("sliding-window")
    assert (
        reader.answer("Who rebuilt the bridge?", TEXT.replace(" in spring", ""))["text"]
        == "Anna Berg"
    )
    assert reader.answer("Who painted it?", TEXT)["text"] is None
    assert reader.answer("钥匙在哪里？", "今天下雨。钥匙在抽屉。")["text"] == "抽屉"


def test_random_answers_do_not_depend_on_record_order(mrc):
    records = [{"question": f"Question {number}?", "context": TEXT} for number in range(8)]
    spans = [record["prediction"]["text"] for record in Reader.load("random").predict(records)]
    reversed_predictions = mrc("predict", "--model", "random", stdin=records[::-1]).lines
    assert [record["prediction"]["text"] for record in reversed_predictions] == spans[::-1]
    assert len(set(spans)) > 4


def test_training_a_rule_based_reader_is_a_usage_error(mrc):
    result = mrc("train", "--model", "random", "--data", "sample-en")
    assert (result.status, "needs no training" in result.stderr) == (2, True)
