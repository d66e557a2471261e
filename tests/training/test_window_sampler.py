from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.models.network import NO_ANSWER_INDEX
from mrc_cli.settings import QuestionSettings
from mrc_cli.training.examples import build_examples
from mrc_cli.training.question_dataset import QuestionDataset
from mrc_cli.training.window_sampler import WindowSampler
from tests.toys import create_wordpiece_tokenizer

TOKENIZER = create_wordpiece_tokenizer("sand gold where ?")


@settings(max_examples=25)
@given(st.integers(0, 120), st.integers(0, 120))
def test_epoch_has_the_answer_and_each_prediction_window_without_it(prefix_length, suffix_length):
    context = "sand " * prefix_length + "gold" + " sand" * suffix_length
    answers = [{"text": "gold", "start": 5 * prefix_length}]
    record = {"question": "where ?", "context": context, "answers": answers, "lang": "en"}
    featuriser = QuestionFeaturiser(TOKENIZER, WindowConfig(40, 8, 8, 5))
    sampler = WindowSampler(
        build_examples([record], TOKENIZER),
        featuriser,
        QuestionSettings(negative_share=0.0, batch_size=2),
    )
    answer_id = TOKENIZER.tokenizer.token_to_id("gold")
    prediction_inputs = [
        list(item.inputs["ids"]) for item in featuriser.iter_record_windows(record)
    ]
    windows = [window for step in range(sampler.steps_per_epoch) for window in sampler[step]]
    negatives = [list(item.inputs["ids"]) for item in windows if item.first == NO_ANSWER_INDEX]
    assert sorted(negatives) == sorted(ids for ids in prediction_inputs if answer_id not in ids)
    assert len(windows) == len(negatives) + 1


def test_only_negative_share_0_selects_the_window_sampler():
    record = {"question": "where ?", "context": "gold", "answers": [{"text": "gold", "start": 0}]}
    dataset = QuestionDataset([record], SimpleNamespace(tokenizer=TOKENIZER, encoder=None))
    for fraction in (0.0, 0.25):
        *_, sampler = dataset.create_sampler(QuestionSettings(negative_share=fraction))
        assert isinstance(sampler, WindowSampler) == (fraction == 0)
