import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from mrc_cli import runs
from mrc_cli.analysis import FACETS, types
from mrc_cli.analysis.lengths import get_default_buckets
from mrc_cli.datasets import CATALOGUE
from mrc_cli.errors import UsageError
from mrc_cli.experiments.configurations import expand_configurations, override_definition
from mrc_cli.experiments.definition import list_built_in_definitions, load_definition
from mrc_cli.experiments.run_store import RunStore
from mrc_cli.experiments.runner import run_experiment
from mrc_cli.experiments.summary import summarise_results
from mrc_cli.experiments.table import build_table
from mrc_cli.models import MODELS
from mrc_cli.records import encode_json_line
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training import job
from tests.toys import FIXTURE_RUN, create_gap_record

HEADER = 'data = "sample-en"\ndev = "sample-en"\n'
ROW = '[[rows]]\nname = "a"\nmodel = "bidaf"\n'


def load_text(text):
    Path("experiment.toml").write_text(text)
    return load_definition("experiment.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows = [", "not a valid experiment definition"),
        (HEADER, "`rows`"),
        (HEADER + "seed = 1\n" + ROW, "unknown field `seed`"),
        (HEADER + "seeds = [1, 1]\n" + ROW, "1 occurs 2 times in seeds"),
        (HEADER + "seeds = [-1]\n" + ROW, "'seed' cannot be -1"),
        (HEADER + ROW + ROW, "'a' occurs 2 times in row names"),
        (HEADER + 'baseline = "b"\n' + ROW, "baseline='b'"),
        (HEADER + ROW + 'start_from = "a"', "an earlier row"),
        (HEADER + '[[rows]]\nname = "a"', "needs `model`"),
        (HEADER + ROW.replace("bidaf", "bidaff"), "Did you mean 'bidaf'"),
        (HEADER + "settings = { widht = 2 }\n" + ROW, "Did you mean 'width'"),
        (HEADER + "grid = { width = [2, 3] }\n" + ROW, "row 'a': setting 'width' cannot be 3"),
        (HEADER + ROW + "settings = { seed = 3 }", "Use `seeds`"),
        (HEADER + f"grid.steps = {[*range(1, 102)]}\nseeds = {[*range(100)]}\n" + ROW, "10,100"),
    ],
)
def test_invalid_definition_is_rejected(text, message):
    with pytest.raises(UsageError, match=message):
        expand_configurations(load_text(text))


def test_setting_precedence_is_shared_then_row_then_grid_then_options():
    definition = load_text(
        HEADER
        + "settings = { width = 2, steps = 1, batch_size = 1, dropout = 0.1, filters = 3 }\n"
        + "grid = { batch_size = [3, 4], dropout = [0.3, 0.4] }\n"
        + ROW
        + "settings = { steps = 2, batch_size = 2, dropout = 0.2 }\n"
        + '[[rows]]\nname = "b"\nmodel = "bidaf-cnn"\n'
    )
    configurations = expand_configurations(override_definition(definition, {}, {"dropout": 0.5}))
    assert [item.label for item in configurations] == [
        f"{name} batch_size={size}" for size in (3, 4) for name in "ab"
    ]
    assert configurations[0].settings == {"width": 2, "steps": 2, "batch_size": 3, "dropout": 0.5}
    assert configurations[1].settings["filters"] == 3


def test_relative_paths_start_at_the_definition(monkeypatch):
    monkeypatch.setenv("MRC_DATA_DIR", "/corpora")
    Path("study/data").mkdir(parents=True)
    Path("study/a.toml").write_text('data = "data:train"\ndev = "$MRC_DATA_DIR/d.json"\n' + ROW)
    definition = load_definition("study/a.toml")
    assert (definition.data, definition.dev) == (f"study{os.sep}data:train", "/corpora/d.json")


def test_selecting_a_row_keeps_the_row_that_it_starts_from():
    definition = override_definition(load_definition("short-dureader2"), {}, {}, ["bert-hybrid"])
    assert [row.name for row in definition.rows] == ["bert-hybrid on CMRC", "bert-hybrid"]
    assert definition.baseline is None


@pytest.fixture
def stub_training(monkeypatch):
    """Replace training with a manifest, a log and abstentions. Other tests train each reader."""

    def train(model, data, *, dev, out, recipe, max_minutes, settings):
        out.mkdir()
        (out / runs.WEIGHTS_FILE).write_bytes((FIXTURE_RUN / runs.WEIGHTS_FILE).read_bytes())
        manifest = runs.Manifest(model=model, languages=["zh"], data=data, settings=settings)
        run = runs.Run(out, replace(manifest, dev=str(dev)))
        scores = {"count": 1, "f1": 0.0}
        entry = {"step": 1, "epoch": 5, "step_seconds": 1, "dev": scores, "held_out": scores}
        run.write_jsonl(runs.LOG_FILE, [entry])
        abstention = b',"prediction":{"text":null}}\n'
        run.dev_predictions_path.write_bytes(dev.read_bytes().replace(b"}\n", abstention))
        run.mark_finished()
        return run

    monkeypatch.setattr(job, "train", train)
    monkeypatch.setattr("mrc_cli.evaluation.bootstrap._iter_resampled_totals", iter_observed_totals)
    monkeypatch.setattr("mrc_cli.evaluation.bootstrap._iter_permuted_totals", iter_observed_totals)


def iter_observed_totals(rows, *_):
    return [rows.sum(axis=0).tolist()] * 2


@pytest.mark.parametrize("name", list_built_in_definitions())
def test_built_in_definition_produces_its_table(name, stub_training):
    definition = load_definition(name)
    for source in (definition.data, definition.dev):
        dataset, _, split = source.partition(":")
        assert source.startswith("$MRC_DATA_DIR/") or split in CATALOGUE[dataset].splits
    record = {"question": "谁来了？", "context": "小王来了。", "answers": ["小王"]}
    if MODELS[definition.rows[-1].model or "bert"].task == ZERO_PRONOUN:
        record = create_gap_record(4)
    record |= {"question_type": "ENTITY", "fact_or_opinion": "FACT"}
    Path("data.jsonl").write_bytes(encode_json_line(record))
    rows = [replace(row, data=None) for row in definition.rows]
    definition = replace(definition, data="data.jsonl", dev="data.jsonl", seeds=[0], rows=rows)

    results = run_experiment(definition, RunStore(Path("store"), None, allow_training=True))

    assert [result.unavailable for result in results if result.has_failed] == []
    table = build_table(summarise_results(definition, results))
    assert {cells["reader"] for cells in table} == {row.name for row in rows}
    for row, cells in zip(rows, table[-len(rows) :], strict=True):
        assert bool(cells.get("status")) == bool(row.unavailable) != bool(cells["F1"])
    if definition.by in set(FACETS) and len(rows[0].published) > 2:
        part, facet_type = definition.by.split("-")
        labels = (
            types.TYPE_LABELS[part] if facet_type == "type" else get_default_buckets(part).labels
        )
        assert all(set(row.published) == set(labels) for row in rows)
