from itertools import product
from pathlib import Path

import pytest
import torch

from mrc_cli import runs
from mrc_cli.features.gap_windows import GapFeaturiser
from mrc_cli.features.words import Vocabulary, WordTokenizer
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.network import collate_windows
from mrc_cli.models.settings import MemnetSettings
from mrc_cli.models.zero_pronoun import Memnet

APPLES = [{"context": "小李买了一袋苹果，<ZP>吃起来很甜。"}]


def test_predict_without_run_or_network_suggests_a_rule(mrc):
    result = mrc("predict", stdin=APPLES)
    assert result.status == 1
    assert "--model zp-first" in result.stderr


def test_pseudo_label_train_and_explain_pipeline(mrc):
    Path("texts").mkdir()
    for subject, noun in product(["老师", "医生", "工人"], ["汽车", "苹果", "电脑"]):
        Path(f"texts/{subject}{noun}.txt").write_text(
            f"{subject}买了{noun}。{subject}回到家里。", "utf-8"
        )
    gaps = mrc("prepare", "texts", "--task", "zero-pronoun").stdout
    flags = "--model", "zp-memnet", "--data", "-", "--vectors", "random", "--set", "hops=2"
    (score_row,) = mrc("train", *flags, stdin=gaps).lines
    assert (score_row["metric"], score_row["f1"], score_row["labels"]) == (
        "zp",
        100,
        "pseudo-labelled",
    )
    assert runs.find_newest_run("zh", "question-answering") is None

    predict_result = mrc(
        "predict", "--explain", stdin=[{"context": "<b>小李</b>买了苹果。<ZP>走了。"}]
    )
    rows = predict_result.lines[0]["prediction"]["attention"]
    assert {"小李", "苹果"} <= {row["text"] for row in rows}
    assert [sum(row["hops"][hop] for row in rows) for hop in (0, 1)] == pytest.approx([1, 1], 1e-3)
    assert "hop 2" in mrc("predict", "--explain", "--format", "table", stdin=APPLES).stdout
    assert mrc("analyze", "--html", "report.html", stdin=predict_result.stdout).status == 0
    page = Path("report.html").read_text("utf-8")
    assert 'class="heat"' in page
    assert "&lt;b&gt;小李&lt;/b&gt;买了苹果。&lt;ZP&gt;走了。" in page


@pytest.mark.parametrize(
    ("model", "data", "hint"),
    [("zp-pairs", "sample-zh", "--task zero-pronoun"), ("bidaf", "-", "--model zp-memnet")],
)
def test_training_rejects_data_of_another_task(mrc, model, data, hint):
    gaps = [APPLES[0] | {"answers": ["一袋苹果"]}]
    result = mrc("train", "--model", model, "--data", data, stdin=gaps)
    assert (result.status, hint in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("settings", "sensitive_inputs"),
    [
        ({}, {"after", "modifier"}),
        ({"candidates": "mean"}, {"after", "modifier"}),
        ({"gap_context": False, "candidates": "mean"}, {"modifier"}),
        ({"gap_context": False, "candidates": "head"}, set()),
    ],
)
def test_ablation_ignores_the_removed_input(settings, sensitive_inputs):
    vocabulary = Vocabulary.from_words(["红色", "绿色", "苹果", "吃", "看"])
    featuriser = GapFeaturiser(WordTokenizer(vocabulary, ["zh"]))
    torch.manual_seed(0)
    network = Memnet(WordVectors(torch.randn(6, 8), False), MemnetSettings(**settings)).eval()

    def score_candidate(text):
        record = {"context": text, "gap": 5, "candidates": [{"start": 0, "end": 4}]}
        return network.score(
            collate_windows([next(featuriser.iter_record_windows(record)).inputs])
        ).single_token_scores.item()

    variants = {"after": "红色苹果，看。", "modifier": "绿色苹果，吃。"}
    baseline = pytest.approx(score_candidate("红色苹果，吃。"), abs=1e-6)
    assert {
        name for name, text in variants.items() if score_candidate(text) != baseline
    } == sensitive_inputs
