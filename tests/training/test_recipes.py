import pytest

from mrc_cli.errors import UsageError
from mrc_cli.models.settings import WordSettings
from mrc_cli.settings import build_settings
from mrc_cli.training.recipes import apply_fast_recipe, resolve_settings


@pytest.mark.parametrize(
    ("token_count", "is_fine_tuned", "overrides", "expected"),
    [
        (500, False, {}, (True, 1e-4)),
        (140, False, {}, (False, 5e-5)),
        (140, True, {}, (False, 3e-5)),
        (140, True, {"short_crops": True, "learning_rate": 0.01}, (True, 0.01)),
    ],
)
def test_fast_recipe_adapts_to_data_except_for_overrides(
    token_count, is_fine_tuned, overrides, expected
):
    settings = resolve_settings("bert", "data.jsonl", "fast", overrides)
    settings = apply_fast_recipe(settings, overrides, token_count, is_fine_tuned)
    assert (settings.short_crops, settings.learning_rate) == expected


def test_settings_subclass_inherits_immutability():
    class PluginSettings(WordSettings):
        depth: int = 1

    settings = build_settings(PluginSettings, {"depth": "2"})
    with pytest.raises(AttributeError, match="immutable"):
        settings.depth = 3
    assert settings.depth == 2


@pytest.mark.parametrize(
    ("model", "recipe", "expected"),
    [
        ("bert-hybrid", "paper", (512, 5e-5, 8, 4, 0.1, None)),
        ("bert", "paper-bert-hybrid", (512, 5e-5, 8, 4, 0.1, None)),
        ("bert", "paper-vinewsqa", (512, 3e-5, 32, 3, 0.06, 200)),
        ("bert", "paper-vinewsqa-albert", (512, 2e-5, 32, 5, 0.06, 200)),
    ],
)
def test_paper_recipe_has_published_values(model, recipe, expected):
    settings = resolve_settings(model, "", recipe, {})
    names = ("window", "learning_rate", "batch_size", "epochs", "warmup_fraction", "max_answer")
    assert tuple(getattr(settings, name) for name in names) == expected
    assert settings.negative_share == settings.near_miss_share == 0


def test_epochs_replace_the_step_count_of_a_recipe():
    assert resolve_settings("fusion", "", "paper", {}).steps == 60_000
    assert resolve_settings("fusion", "", "paper", {"epochs": 2}).steps is None


@pytest.mark.parametrize("value", ["10", "a:1", "10:0", "10:nan", "-1:0.5", "1:2:3"])
def test_invalid_rate_milestones_are_rejected(value):
    with pytest.raises(UsageError, match="STEP:FACTOR"):
        resolve_settings("bidaf", "", "full", {"rate_milestones": value})
