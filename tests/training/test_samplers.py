import pytest
from msgspec.structs import asdict

import mrc_cli
from mrc_cli import MrcError
from mrc_cli.datasets.labelled import LabelledData
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.settings import QuestionSettings, Settings
from mrc_cli.training.derived_settings import resolve_lengths
from mrc_cli.training.examples import build_examples
from mrc_cli.training.samplers import CropSampler
from mrc_cli.training.splits import split_data
from tests.toys import create_wordpiece_tokenizer, load_sample_words

TOKENIZER = create_wordpiece_tokenizer(" ".join(load_sample_words()))


def create_record(context, text, start):
    return {"question": "几人？", "context": context, "answers": [{"text": text, "start": start}]}


def create_sampler(records, **settings):
    examples = build_examples(records, TOKENIZER)
    settings = resolve_lengths(
        QuestionSettings(short_crops=True, **settings), examples, TOKENIZER, 512
    )
    return CropSampler(
        examples,
        QuestionFeaturiser(TOKENIZER, WindowConfig.from_settings(asdict(settings))),
        settings,
    ), settings


def test_label_is_gold_offset_and_answer_without_offset_is_skipped():
    text = "一班有三人请假，二班也有三人请假。"
    (example,) = build_examples(
        [create_record(text, "三人", 12), create_record(text, "三人", None)], TOKENIZER
    )
    assert example.span == (12, 13)


def test_long_answer_increases_crop_and_overlap():
    sampler, settings = create_sampler(
        [create_record("水" * 300 + "山" * 200 + "水" * 300, "山" * 200, 300)]
    )
    assert settings.max_answer == 200 and settings.overlap >= 200 and settings.crop > 200
    assert max(window.last - window.first + 1 for window in sampler[0]) == 200


def test_max_answer_covers_cmrc_answers(public_data):
    records = list(mrc_cli.load(public_data / "cmrc2018" / "cmrc2018_dev.json"))[:600]
    limit = create_sampler(records)[1].max_answer
    assert limit > 30 and sum(len(record["answers"][0]["text"]) > limit for record in records) <= 6


def test_positive_crops_contain_answer_and_a_quarter_are_negative():
    records = [record for record in mrc_cli.load("sample-zh:train") if record["answers"]]
    gold = {
        TOKENIZER.encode(record["question"]).ids.tobytes(): TOKENIZER.encode(
            record["answers"][0]["text"]
        ).ids
        for record in records
    }
    sampler, _ = create_sampler(records, crop=48, batch_size=5)
    windows = [window for step in range(10 * sampler.steps_per_epoch) for window in sampler[step]]
    for window in windows:
        ids = window.inputs["ids"]
        answer, context = (
            gold[ids[window.inputs["question_positions"]].tobytes()],
            ids[window.inputs["context_positions"]],
        )
        if window.first >= 0:
            assert context[window.first : window.last + 1].tolist() == answer.tolist()
        else:
            assert answer.tobytes() not in context.tobytes()
    assert sum(window.first < 0 for window in windows) / len(windows) == pytest.approx(
        0.25, abs=0.02
    )


def test_batch_depends_only_on_seed_and_step():
    records = list(mrc_cli.load("sample-en:train"))

    def get_batch_30(seed, previous_steps=()):
        sampler, _ = create_sampler(records, seed=seed, batch_size=4, crop=32)
        for step in previous_steps:
            sampler[step]
        return [window.inputs["ids"].tolist() for window in sampler[30]]

    assert get_batch_30(0) == get_batch_30(0, previous_steps=range(30)) != get_batch_30(1)


def test_splits_have_disjoint_passages():
    records = list(mrc_cli.load("sample-en:train"))
    splits = split_data(LabelledData(records, []), Settings(seed=3))
    passage_sets = [
        {record["context"] for record in split}
        for split in (splits.train, splits.held_out, splits.dev)
    ]
    assert all(passage_sets) and sum(map(len, passage_sets)) == len(set.union(*passage_sets)) == 10
    with pytest.raises(MrcError, match="at least 3 different passages"):
        split_data(LabelledData(records[:9], []), Settings())


@pytest.mark.parametrize("seed", range(6))
def test_passage_with_most_questions_stays_in_training_split(seed):
    records = [create_record("山" * length, "山", 0) for length in [1] * 100 + [2, 3, 4, 5]]
    assert len(split_data(LabelledData(records, []), Settings(seed=seed)).train) >= 100


def test_hard_negative_omits_answer_sentence_and_other_removals_keep_label():
    records = [
        create_record("山高。桥长三米。水深。", "三米", 5),
        {**create_record("水", "", 0), "answers": []},
    ]
    sampler, _ = create_sampler(records, near_miss_share=1, negative_share=0)

    def decode_ids(ids):
        return "".join(map(TOKENIZER.tokenizer.id_to_token, ids))

    samples = set()
    for window in (window for step in range(30) for window in sampler[step]):
        context = window.inputs["ids"][window.inputs["context_positions"]]
        samples.add(
            (
                decode_ids(context),
                decode_ids(context[window.first : window.last + 1]) if window.first >= 0 else None,
            )
        )
    assert samples == {
        *(
            (context, "三米")
            for context in ("山高。桥长三米。水深。", "桥长三米。水深。", "山高。桥长三米。")
        ),
        ("山高。水深。", None),
        ("水", None),
    }
