"""Selection of the default run."""

import shutil
from pathlib import Path
from random import Random

import mrc_cli
from mrc_cli import runs
from mrc_cli.inference.default_run import find_baseline_failure, select_default_run
from mrc_cli.tasks import QUESTION_ANSWERING
from tests.toys import FIXTURE_RUN

WORDS = [f"item{index}" for index in range(30)]
CONTEXT = " ".join(WORDS)


def build_record(gold_index, predicted_index, word_count=5):
    """Build a record whose spans start at these word indexes. None means no answer."""

    def build_span(index):
        text = " ".join(WORDS[index : index + word_count])
        return {"text": text, "start": CONTEXT.index(text)}

    return {
        "question": "Which items?",
        "context": CONTEXT,
        "lang": "en",
        "answers": [] if gold_index is None else [build_span(gold_index)],
        "prediction": {"text": None} if predicted_index is None else build_span(predicted_index),
    }


def save_run(name, records):
    run = runs.Run.open(Path(shutil.copytree(FIXTURE_RUN, runs.RUNS_DIRECTORY / name)))
    run.manifest.scores = mrc_cli.evaluate(records) if records else []
    run.write_jsonl(runs.DEV_PREDICTIONS_FILE, records)
    run.mark_finished()
    return run


def build_records(correct_fraction, seed=0):
    random = Random(seed)
    gold_indexes = [random.randrange(26) for _ in range(150)]
    return [
        build_record(index, index if position < 150 * correct_fraction else random.randrange(26))
        for position, index in enumerate(gold_indexes)
    ]


ABSTENTIONS = [build_record(3, None), build_record(9, None), build_record(None, None)]


def test_abstaining_run_is_skipped_but_remains_the_newest(mrc):
    save_run("older", build_records(1))
    newer = save_run("newer", ABSTENTIONS)
    result = mrc("predict", "--exact", "--question", "多高", "--context", "桥桥 红 三米 的书")
    assert result.lines[0]["prediction"]["model"] == str(runs.RUNS_DIRECTORY / "older")
    assert f"skipping {newer.path}: its dev score, 33.3, is no better than always" in result.stderr
    assert runs.find_newest_run().path == newer.path


def test_high_score_equal_to_abstention_baseline_fails():
    records = [build_record(None, None)] * 6 + [build_record(2, None)]
    assert "always abstaining (85.7)" in find_baseline_failure(save_run("mostly", records))


def test_random_runs_fail_within_the_randomisation_test_error_rate():
    guessing_runs = [save_run(f"guessing-{seed}", build_records(0, seed)) for seed in range(12)]
    assert all(run.manifest.scores[0]["f1"] > 10 for run in guessing_runs)
    reasons = [find_baseline_failure(run) or "" for run in guessing_runs]
    assert sum("no better than guessing" in reason for reason in reasons) >= 10


def test_weak_run_above_random_baseline_is_selected():
    run = save_run("weak", build_records(0.15))
    assert run.manifest.scores[0]["f1"] < 35
    assert select_default_run("zh", QUESTION_ANSWERING.name).path == run.path


def test_run_without_dev_scores_is_selected():
    assert save_run("unscored", []).path == select_default_run("zh", QUESTION_ANSWERING.name).path


def test_run_without_readable_dev_predictions_skips_the_random_baseline(caplog):
    run = save_run("guessing", build_records(0))
    run.dev_predictions_path.write_text("{")
    assert find_baseline_failure(run) is None and "cannot compare" in caplog.text
    run.dev_predictions_path.unlink()
    assert find_baseline_failure(run) is None
