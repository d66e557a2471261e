import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import mrc_cli
from mrc_cli import Reader, runs
from mrc_cli.calibration.fitting import fit_engine, fit_logistic
from mrc_cli.records import encode_json_line
from mrc_cli.runtimes.score_cache import CachingRuntime
from mrc_cli.settings import Calibration
from tests.toys import create_stub_engine, create_wordpiece_tokenizer


def test_fit_logistic_recovers_generating_weights():
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, 20_000)
    labels = random.random(len(logits)) < expit(-1 + 0.5 * logits)
    samples = [((1.0, logit), label) for logit, label in zip(logits, labels, strict=True)]
    assert fit_logistic(samples, (0.0, 1.0)) == pytest.approx((-1, 0.5), abs=0.05)


def test_fit_logistic_is_regularised_and_monotonic():
    bias, slope = fit_logistic([((1.0, 2.0), False), ((1.0, -2.0), True)] * 20, (0.0, 1.0))
    assert slope == 0 and abs(bias) < 1e-3
    assert expit(sum(fit_logistic([((1.0, 1.0), True)] * 3, (0.0, 1.0)))) < 0.97


def test_prediction_uses_calibration_stored_by_training(run):
    assert runs.Run.open(run.path).manifest.calibration == run.manifest.calibration != Calibration()
    copy = runs.Run.open(Path(shutil.copytree(run.path, "copy")))
    copy.manifest.calibration = Calibration((0.0, 0.0, 0.0), (float(np.log(3)), 0.0, 0.0, 0.0))
    copy.save_manifest()
    prediction = Reader.load(copy.path, exact=True).answer(
        "多高？", "塔高二十八米", always_answer=True
    )
    assert prediction["confidence"] == 0.5 * 0.75


def test_calibrated_checkpoint_is_self_contained_run(mrc, checkpoint):
    source = shutil.copytree(checkpoint, "published")
    records = list(mrc_cli.load("sample-en:train"))
    before = list(Reader.load(source, exact=True).predict(records, always_answer=True))
    result = mrc("calibrate", "--model", source, "--data", "sample-en:train", "--exact")
    (row,) = result.lines
    assert Path(row["run"]) == Path("runs/published-sample-en-train") and row["fitted_on_these"]

    shutil.rmtree(source)
    reader = Reader.load(row["run"], exact=True)
    after = list(reader.predict(records, always_answer=True))
    assert [record["prediction"]["start"] for record in after] == [
        record["prediction"]["start"] for record in before
    ]
    (scores,) = mrc_cli.evaluate(reader.predict(records))
    assert (scores["f1"], scores["brier"]) == (row["f1"], row["brier"])
    assert "fitted on these same questions" in mrc("eval", row["run"]).stderr


def build_long_records():
    """English sample questions, each on all passages; every third is labelled unanswerable."""
    records = list(mrc_cli.load("sample-en:train"))[:12]
    passages = dict.fromkeys(record["context"] for record in mrc_cli.load("sample-en", splits=None))
    context = "\n\n".join([*passages] * 3)
    return [
        {"id": index, "question": record["question"], "context": context, "answers": answers}
        for index, record in enumerate(records)
        for answers in [[{"text": a["text"]} for a in record["answers"]] if index % 3 else []]
    ]


def test_calibration_on_long_contexts_is_reproducible_and_ignores_the_old_threshold(checkpoint):
    Path("long.jsonl").write_bytes(b"".join(map(encode_json_line, build_long_records())))
    first = mrc_cli.calibrate(checkpoint, "long.jsonl", out="first", exact=True)
    predicted = list(Reader.load("first", exact=True).predict(mrc_cli.load("long.jsonl")))
    stored = mrc_cli.load(first.dev_predictions_path)
    assert [record["prediction"] for record in predicted] == [
        record["prediction"] for record in stored
    ]
    assert [mrc_cli.evaluate(predicted)[0] | {"fitted_on_these": True}] == first.manifest.scores

    expected = first.manifest.threshold, first.manifest.calibration
    first.manifest.threshold = -100.0
    first.save_manifest()
    second = mrc_cli.calibrate("first", "long.jsonl", out="second", exact=True)
    assert (second.manifest.threshold, second.manifest.calibration) == expected


@pytest.mark.parametrize("old_threshold", [-20.0, 0.0, 20.0])
def test_threshold_is_fitted_on_highest_margin_of_any_passage(old_threshold):
    """The margins are 10 for "zebra crossing", 5 for a span with one of the words, else 0."""
    filler = "Rain fell over fields. " * 25

    def build_record(best_ranked, worst_ranked, answers):
        paragraphs = [f"The gate is {best_ranked}.", *["Yes."] * 10, worst_ranked]
        context = "\n\n".join(filler + paragraph for paragraph in paragraphs)
        return {"question": "Which gate?", "context": context, "answers": answers}

    def read_records(engine, records, options):
        return list(Reader(engine).read_records(records, options))

    records = [
        build_record("zebra", "A zebra crossing.", []),
        build_record("shut", "Yes.", []),
    ]
    tokenizer = create_wordpiece_tokenizer(f"{filler} The gate is zebra crossing")
    engine = create_stub_engine(tokenizer, "zebra", "crossing", null=0.0, threshold=old_threshold)
    fit = fit_engine(engine, records, read_records)
    assert fit.engine.threshold < -10
    predicted = list(Reader(fit.engine).predict(records))
    assert [result.build_prediction() for result in fit.outputs] == predicted
    assert [record["prediction"]["text"] for record in predicted] == [None, None]


def test_caching_runtime_scores_each_distinct_window_once():
    engine = create_stub_engine(create_wordpiece_tokenizer("red zebra"), "zebra")
    reader = Reader(replace(engine, runtime=CachingRuntime(engine.runtime)))
    starts = [reader.answer("Which?", text)["start"] for text in ["red zebra", "zebra red"] * 2]
    assert starts == [4, 0, 4, 0] and len(engine.runtime.window_lengths) == 2


def test_calibration_does_not_modify_source_run(run):
    before = (run.path / runs.MANIFEST_FILE).read_bytes()
    calibrated_run = mrc_cli.calibrate(run.path, "sample-zh", out="again", exact=True)
    assert (run.path / runs.MANIFEST_FILE).read_bytes() == before
    assert calibrated_run.manifest.calibration != run.manifest.calibration
    assert (
        calibrated_run.format_summary()
        == "again (at-crf trained on sample-zh, calibrated on sample-zh)"
    )
    with pytest.raises(mrc_cli.MrcError, match="not an empty directory"):
        mrc_cli.calibrate(run.path, "sample-zh", out="again")


@pytest.mark.parametrize(
    ("fields", "message"), [({}, "no usable question"), ({"answer": "mill"}, "needs 10 questions")]
)
def test_unusable_data_creates_no_run_directory(mrc, checkpoint, fields, message):
    records = [{"question": "What?", "context": "a mill"} | fields]
    result = mrc("calibrate", "--model", checkpoint, "--data", "-", stdin=records)
    assert result.status == 1 and message in result.stderr and not Path("runs").exists()
