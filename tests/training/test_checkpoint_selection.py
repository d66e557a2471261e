from dataclasses import replace

import pytest

import mrc_cli
from mrc_cli import runs
from mrc_cli.models.weights import read_metadata
from mrc_cli.training import trainer
from mrc_cli.training.checkpoint_selection import should_replace_checkpoint


@pytest.mark.parametrize(
    ("saved_step", "score", "question_count", "expected"),
    [
        (5, 45, 8, True),
        (0, 45, 8, True),
        (0, 5, 8, False),
        (5, 0, 1, True),
        (5, 60, 99, True),
        (5, 50, 99, False),
        (5, 69, 100, False),
        (5, 70, 100, True),
        (0, 70, 100, False),
        (0, 71, 100, True),
    ],
)
def test_replacement_of_a_checkpoint_that_scored_70(saved_step, score, question_count, expected):
    metadata = {"headline": 70, "step": saved_step}
    assert should_replace_checkpoint(metadata, score, question_count) is expected


@pytest.mark.parametrize(("scores", "expected_step"), [([20, 45, 15], 3), ([90, 55, 20], 2)])
def test_small_held_out_set_keeps_the_last_checkpoint_within_sampling_error_of_the_maximum(
    scores, expected_step, monkeypatch
):
    original_validate, remaining_scores = trainer.validate_network, iter(scores)
    monkeypatch.setattr(
        trainer,
        "validate_network",
        lambda *args: replace(original_validate(*args), headline=next(remaining_scores)),
    )
    run = mrc_cli.train(
        "bidaf", "sample-en", vectors="random", width=8, steps=3, score_every=1, held_out_sample=8
    )
    assert read_metadata(run.path / runs.WEIGHTS_FILE)["step"] == expected_step
