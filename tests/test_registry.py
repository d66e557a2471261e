"""Plug-in discovery through distribution metadata on `sys.path`, which is cached per process."""

import json
import tomllib
from pathlib import Path

import pytest

from mrc_cli.analysis import FACETS
from mrc_cli.datasets import CATALOGUE, Dataset
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.metrics import METRICS
from mrc_cli.models import MODELS
from mrc_cli.plugins import EntryPointGroup
from mrc_cli.registry import Lazy, Registry

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"
RELEASED_EXAMPLE = Path(__file__).parent / "fixtures" / "plugin-0.1.0"
GROUP = "mrc_cli.metrics"


def install_package(site, package, groups, **modules):
    """Write a distribution's metadata and modules to `site`, as an installer would."""
    metadata = site / f"{package.replace('-', '_')}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [
        line
        for group, points in groups.items()
        for line in (f"[{group}]", *(f"{name} = {value}" for name, value in points.items()))
    ]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for name, source in modules.items():
        (site / f"{name}.py").write_text(source)


@pytest.fixture
def site(tmp_path, monkeypatch):
    (directory := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(directory)
    return directory


@pytest.fixture
def with_example(site, monkeypatch, request):
    directory = getattr(request, "param", EXAMPLE)
    project = tomllib.loads((directory / "pyproject.toml").read_text("utf-8"))["project"]
    install_package(site, project["name"], project["entry-points"])
    (site / "mrc_extras").symlink_to(directory / "mrc_extras")
    monkeypatch.setenv("PYTHONPATH", str(site))


def create_metric_registry():
    return Registry("metric", {"squad": METRICS["squad"]}, EntryPointGroup(GROUP, Lazy))


@pytest.mark.parametrize("with_example", [EXAMPLE, RELEASED_EXAMPLE], indirect=True)
def test_plugin_reader_trains_and_predicts(mrc, with_example):
    train_result = mrc(
        *("train", "--model", "lean", "--data", "sample-en", "--dev", "timetable"),
        *("--vectors", "random", "--set", "steps=20", "--set", "width=16", "--out", "runs/lean"),
    )
    assert train_result.status == 0, train_result.stderr
    assert (train_result.lines[0]["metric"], train_result.lines[0]["count"]) == ("verbatim", 4)
    records = mrc("predict", "timetable", "--exact", "--model", "runs/lean").lines
    training_records = map(
        json.loads, Path("runs/lean/dev-predictions.jsonl").read_bytes().splitlines()
    )
    assert len(records) == 4
    for record, training_record in zip(records, training_records, strict=True):
        prediction = record["prediction"]
        assert Path(prediction["model"]) == Path("runs/lean")
        assert prediction["text"] == record["context"][prediction["start"] : prediction["end"]]
        assert prediction["text"] == training_record["prediction"]["text"]


@pytest.mark.parametrize("with_example", [EXAMPLE, RELEASED_EXAMPLE], indirect=True)
def test_plugin_data_set_metric_and_facet_work_in_a_pipeline(mrc, with_example):
    answers = ["the east pier", "Marlow Island", "18:15", "fifty"]  # F1 1/3, 1, 1 and 2/3
    records = [
        record | {"prediction": {"text": text}}
        for record, text in zip(mrc("prepare", "timetable").lines, answers, strict=True)
    ]
    (row,) = mrc("eval", stdin=records).lines
    assert (row["metric"], row["em"], row["f1"]) == ("verbatim", 50, 75)
    groups = mrc("analyze", "--by", "has-number", stdin=records).lines
    assert [(group["group"], group["count"], round(group["f1"])) for group in groups] == [
        ("number", 1, 33),
        ("no number", 3, 89),
    ]


def test_list_shows_valid_plugins_and_warns_about_invalid_ones(mrc, with_example, site):
    install_package(site, "faulty", {"mrc_cli.models": {"bert": "gone:A", "lost": "gone:B"}})
    result = mrc("list", env={"PYTHONPROFILEIMPORTTIME": 1})
    actual = [(row["kind"], row["name"]) for row in result.lines]
    added = {
        ("model", "lean"),
        ("dataset", "timetable"),
        ("metric", "verbatim"),
        ("facet", "has-number"),
    }
    assert result.status == 0 and added < set(actual)
    assert actual.count(("model", "bert")) == 1 and ("model", "lost") not in actual
    assert "'bert' of faulty is not used: a built-in model has that name" in result.stderr
    assert "'lost' of faulty cannot be used" in result.stderr
    assert " torch\n" not in result.stderr


@pytest.mark.parametrize(
    ("module", "source", "reason"),
    [
        ("lacking", "import not_installed", "No module named 'not_installed'"),
        ("misspelt", "def (", "SyntaxError"),
        ("quitting", "raise SystemExit(3)", "SystemExit"),
        ("empty", "", "has no attribute 'ENTRY'"),
        ("mistyped", "ENTRY = dict", "not an instance of mrc_cli.registry.Lazy"),
    ],
)
def test_broken_plugin_is_reported_and_isolated(site, caplog, module, source, reason):
    install_package(site, "broken", {GROUP: {"bad": f"{module}:ENTRY"}}, **{module: source})
    valid = "from mrc_cli.registry import Lazy\nENTRY = Lazy('math:pi', 'good')"
    install_package(site, "valid", {GROUP: {"good": "valid:ENTRY"}}, valid=valid)
    registry = create_metric_registry()
    with pytest.raises(MrcError, match=f"'bad' of broken cannot be used: .*{reason}"):
        registry["bad"]
    assert registry["good"].summary == "good"
    assert [name for name, _ in registry.iter_installed()] == ["squad", "good"]
    assert reason in caplog.text


def test_duplicate_name_is_rejected_and_built_in_name_takes_precedence(site):
    for package in ("first", "second"):
        install_package(site, package, {GROUP: {"same": "a:B", "squad": "a:B"}})
    with pytest.raises(MrcError, match=r"'same' of first and second .* more than once"):
        create_metric_registry()["same"]
    assert create_metric_registry()["squad"] is METRICS["squad"]


def test_data_set_name_must_match_entry_point_name(site):
    source = "from mrc_cli.datasets import Dataset\nENTRY = Dataset('other', 'en', 'squad', '')"
    install_package(
        site, "renamed", {"mrc_cli.datasets": {"mine": "renamed:ENTRY"}}, renamed=source
    )
    with pytest.raises(MrcError, match="has the name 'other'"):
        EntryPointGroup("mrc_cli.datasets", Dataset).load_plugin("mine")


def test_misspelt_name_suggests_plugin_name(site):
    install_package(site, "offering", {GROUP: {"verbatim": "never_imported:ENTRY"}})
    with pytest.raises(UsageError, match="Did you mean 'verbatim'"):
        create_metric_registry()["verbatum"]


def test_import_failure_names_the_target():
    with pytest.raises(MrcError, match=r"gone\.reader:Lean cannot be loaded: ModuleNotFound"):
        Lazy("gone.reader:Lean", "").load()


def test_built_in_names_and_paths_skip_plugin_scan(monkeypatch):
    from mrc_cli.commands.app import run_command

    monkeypatch.setattr(
        EntryPointGroup, "_entry_points", property(lambda _: pytest.fail("scanned"))
    )
    assert (
        run_command(["predict", "sample-en", "--model", "sliding-window", "--out", "a.jsonl"]) == 0
    )
    assert run_command(["eval", "a.jsonl", "--data", "sample-en", "--metric", "squad"]) == 0
    assert run_command(["analyze", "a.jsonl"]) == 0
    for registry in (MODELS, CATALOGUE, METRICS, FACETS):
        assert "deepset/roberta-base-squad2" not in registry
