import json
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli import runs
from mrc_cli.commands.app import run_command
from mrc_cli.commands.table_formats import format_latex
from mrc_cli.training import run_lifecycle

DEFINITION = """
title = "Tiny <b>"
data = "sample-en"
dev = "sample-en"
seeds = [0, 1]
settings = { vectors = "random", vector_width = 4, width = 4, steps = 2, batch_size = 2 }
baseline = "rule"
rows = [
    { name = "no encoder", model = "bert", settings = { encoder = "./absent" } },
    { name = "no data", model = "bidaf", data = "absent.jsonl" },
    { name = "rule", model = "sliding-window" },
    { name = "trained", model = "bidaf", published = { f1 = 77.3 } },
    { name = "private", unavailable = "It is not described.", published = { f1 = 90 } },
]
"""


@pytest.fixture
def run_experiment(capsys):
    Path("tiny.toml").write_text(DEFINITION)

    def run_and_parse(*arguments):
        status = run_command(["experiment", "tiny.toml", *arguments])
        return status, list(map(json.loads, capsys.readouterr().out.splitlines()))

    return run_and_parse


def test_interrupted_experiment_resumes_and_reuses_its_runs(run_experiment, monkeypatch):
    finalise = run_lifecycle._train_and_finalise
    trained_seeds = []

    def interrupt_second_run(run, plan):
        trained_seeds.append(plan.settings.seed)
        if len(trained_seeds) == 2:
            raise KeyboardInterrupt
        finalise(run, plan)

    monkeypatch.setattr(run_lifecycle, "_train_and_finalise", interrupt_second_run)
    assert run_experiment() == (130, [])
    _, [partial] = run_experiment("--row", "trained", "--no-train")
    assert partial["runs"] == 1 and "seed 1 has no finished run" in partial["unavailable"]

    status, rows = run_experiment("--html", "report.html")
    no_encoder, no_data, rule, trained, private = rows
    assert status == 1 and trained_seeds == [0, 1, 1]
    assert "absent" in no_encoder["unavailable"] and "absent.jsonl" in no_data["unavailable"]
    assert (private["unavailable"], private["published_f1"]) == ("It is not described.", 90)
    scores = [runs.Run.open(Path(path)).manifest.scores[0]["f1"] for path in trained["sources"]]
    assert trained["f1"] == pytest.approx(sum(scores) / 2, abs=1e-5)
    assert trained["f1_difference"] == pytest.approx(trained["f1"] - rule["f1"], abs=1e-5)
    assert (trained["steps"], trained["seeds"], rule["runs"]) == ([2, 2], [0, 1], 1)
    assert runs.find_newest_run() is None  # `mrc predict` does not default to an ablation
    page = Path("report.html").read_text()
    assert "Learning curves" in page and "Tiny &lt;b&gt;" in page and "<b>" not in page

    status, rows = run_experiment("--row=trained", "--row=private", "--dev-size=5", "--by=epoch")
    assert status == 0 and trained_seeds == [0, 1, 1]
    assert [(row["step"], row["runs"]) for row in rows[:-2]] == [(1, 2), (2, 2)]
    assert rows[-2]["count"] == 5
    assert rows[-2]["not_comparable"] == ["--dev-size"]


def test_changed_data_or_settings_do_not_reuse_a_run(run_experiment):
    records = list(mrc_cli.load("sample-en", splits=["train"]))
    arguments = ["--row=trained", "--seeds=0", "--data=data.jsonl", "--dev=sample-en"]

    def write_data(count):
        Path("data.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in records[:count]))

    write_data(30)
    _, [row] = run_experiment(*arguments, "--grid=train_size=all")
    assert run_experiment(*arguments, "--no-train")[1][0]["sources"] == row["sources"]
    for option in ("--set=width=6", "--max-minutes=1", "--recipe=paper"):
        assert run_experiment(*arguments, "--no-train", option)[0] == 1
    write_data(31)
    assert run_experiment(*arguments, "--no-train")[0] == 1


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--by=topik", "unknown facet or field 'topik'"),
        ("--by=confidence", "differ between runs"),
        ("--seeds=a", "invalid --seeds"),
        ("--seeds=1,1", "occurs 2 times"),
        ("--row=trianed", "Did you mean 'trained'"),
        ("--max-minutes=0", "more than 0"),
        ("--data=sample-zh", "requires --dev"),
        ("--metric=f2", "unknown metric"),
        ("--html=tiny.toml", "not HTML"),
    ],
)
def test_usage_error_precedes_training(run_experiment, caplog, option, message):
    assert run_experiment(option) == (2, [])
    assert message in caplog.text and not list(Path().rglob(runs.MANIFEST_FILE))


def test_list_names_the_definitions(capsys):
    assert run_command(["list", "experiments"]) == 0
    assert '"name":"at-crf-table-4"' in capsys.readouterr().out


def test_latex_cells_stay_text():
    rows = [{"a_b": r"[x] \input{y} 5% & >3", "F1": 1.5}, {"a_b": "1 ±2", "F1": None}]
    assert format_latex(rows).splitlines()[:7] == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"a\_b & F1 \\",
        r"\hline",
        r"{[}x] \textbackslash{}input\{y\} 5\% \& $>$3 & 1.50 \\",
        r"1 $\pm$2 &  \\",
        r"\hline",
    ]
