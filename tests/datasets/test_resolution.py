from functools import partial
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli.datasets import CATALOGUE, get_dataset, is_always_answerable, list_splits, load
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.metrics import METRICS
from mrc_cli.records import get_error, get_gold_answers, get_texts


def build_record(id):
    return {"id": id, "question": "q", "context": "c"}


def load_ids(source, **options):
    return [record["id"] for record in load(source, **options)]


@pytest.fixture
def directory(write_file):
    for name in ("my_train.json", "Valid.jsonl", "latest.json", "~$dev.xlsx", "old/dev.json"):
        write_file(build_record(name), f"set/{name}")
    return "set"


def test_directory_files_are_assigned_to_splits_by_name(directory):
    assert list_splits(directory) == ["train", "dev"]
    assert load_ids(directory) == ["Valid.jsonl"]
    assert load_ids(directory, splits=None) == ["my_train.json", "Valid.jsonl"]
    assert [(r["id"], r["split"]) for r in load("set:train")] == [("my_train.json", "train")]
    assert list_splits("set:train") == list_splits("set/latest.json") == list_splits("-") == []


def test_ambiguous_split_is_rejected_but_shards_are_concatenated(directory, write_file):
    write_file(build_record(1), "set/dev.json")
    with pytest.raises(UsageError, match=r"ambiguous: Valid.jsonl, dev.json"):
        load(directory)
    for n in (0, 1):
        write_file(build_record(n), f"set/test-0000{n}-of-00002.json")
    assert load_ids("set:test") == ["0", "1"]


def test_path_takes_precedence_over_dataset_name(write_file):
    write_file(build_record("mine"), "squad")
    assert load_ids("squad") == ["mine"]


def test_split_may_have_a_custom_name(write_file):
    write_file(build_record("mine"), "holdout.jsonl")
    assert load_ids(".:holdout") == ["mine"]
    write_file(build_record("other"), "holdout.jsonl.gz")
    with pytest.raises(UsageError, match="is ambiguous: holdout"):
        load(".:holdout")


def test_wrong_argument_types_are_coerced_or_reported():
    assert len(list(load("sample-en", splits="train"))) == 41
    for function in (load, partial(mrc_cli.train, "drqa", vectors="random")):
        with pytest.raises(MrcError, match="not a list"):
            function([build_record("mine")] * 100)
    for function in (mrc_cli.evaluate, mrc_cli.Reader.load("sliding-window").predict):
        for argument in (build_record("mine"), "mine.jsonl", Path("mine.jsonl")):
            with pytest.raises(MrcError, match="iterator of records"):
                list(function(argument))
    with pytest.raises(MrcError, match="no such file"):
        mrc_cli.Reader.load("sliding-window").answer("Who?", docs=["One text.", "Another."])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("cmrc218", "Did you mean 'cmrc2018'"),
        ("missing.json", "missing.json: no such file"),
        ("xquad-vi:train", "no train split. Choose from: xquad-vi:dev"),
        (".", "Pass the path of one file"),
        ("vinewsqa", "signed agreement.*UIT NLP group.*DIR/vinewsqa/"),
    ],
)
def test_invalid_source_raises_eagerly(source, message):
    with pytest.raises(MrcError, match=message):
        load(source)


def test_unverified_local_copy_is_marked_unofficial(write_file, monkeypatch):
    write_file(build_record("a"), "local/dureader-checklist/dataset/dev.json")
    write_file(build_record("b"), "local/viquad/dev_ViQuAD.json")
    monkeypatch.setenv("MRC_DATA_DIR", "local")
    fields = {"lang": "zh", "dataset": "dureader-checklist", "split": "dev", "official_data": False}
    assert list(load("dureader-checklist")) == [build_record("a") | fields]
    assert load_ids("viquad", splits=None) == ["b"]


def test_every_dataset_has_metric_terms_and_citation():
    for name, dataset in CATALOGUE.items():
        assert get_dataset({"dataset": name}) is dataset
        assert dataset.metric in METRICS and "dev" in dataset.splits
        assert dataset.terms and dataset.citation
    assert is_always_answerable({"dataset": "squad"})
    assert not any(is_always_answerable({"dataset": name}) for name in ("squad2", "mine", [], None))


@pytest.mark.parametrize("lang", ["en", "zh", "vi"])
def test_bundled_samples_need_no_repair(lang):
    records = list(load(f"sample-{lang}", splits=None, strict=True))
    assert {(r["lang"], r["split"]) for r in records} == {(lang, "train"), (lang, "dev")}


@pytest.mark.parametrize(
    ("path", "count", "dataset", "official", "finding"),
    [
        ("cmrc2018/cmrc2018_train.json", 10142, "cmrc2018", True, "wrong offset: 21,"),
        ("cmrc2018/cmrc2018_dev.json", 3219, "cmrc2018", True, "wrong offset: 7,"),
        ("cmrc2018/original/cmrc2018_dev.json", 3219, "cmrc2018", False, "not in the text: 193,"),
        ("squad/dev-v1.1.json", 10570, "squad", True, ""),
        ("squad/train-part.json", 11877, "squad", False, ""),
        ("squad2/dev-rebuilt.json", 11873, "squad2", False, ""),
        *((f"xquad/xquad.{x}.json", 1190, f"xquad-{x}", True, "") for x in ("en", "zh", "vi")),
        *(
            (f"mlqa/dev-context-vi-question-{x}.json", 511, "mlqa-vi", False, "")
            for x in ("en", "vi")
        ),
        ("drcd/DRCD_dev.json", 3524, "drcd", True, ""),
        *(
            (f"dureader2/search.{x}.json", 100, "dureader2", False, "")
            for x in ("train", "dev", "test")
        ),
        ("checklist-standin/train.json", 3000, "checklist-layout", False, ""),
        ("checklist-standin/dev.json", 1130, "checklist-layout", False, ""),
    ],
)
def test_public_files_load_with_verified_offsets(
    public_data, messages, path, count, dataset, official, finding
):
    records = list(load(public_data / path))
    assert len(records) == count and not any(map(get_error, records))
    assert {(r["dataset"], r.get("official_data", True)) for r in records} == {(dataset, official)}
    assert finding in messages.text
    for record in records:
        for answer in get_gold_answers(record):
            text = get_texts(record)[answer.get("document", 0)]
            assert answer["start"] is None or text.startswith(answer["text"], answer["start"])
