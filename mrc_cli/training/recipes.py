"""Recipes: named presets of the settings."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from mrc_cli import runs
from mrc_cli.errors import UsageError, create_unknown_name_error
from mrc_cli.models import MODELS
from mrc_cli.models.paper_recipes import BASELINE_RECIPES
from mrc_cli.records import Record
from mrc_cli.settings import EncoderSettings, Settings, build_settings, is_initialised_from_teacher

# Short crops and frozen lower layers give several times more steps per minute. Dropout is slow on
# a CPU, and a run this short has little time to overfit.
_FAST_RECIPE = {
    "short_crops": True,
    "frozen_share": 1 / 3,
    "batch_size": 12,
    "learning_rate": 1e-4,
    "dropout": 0.0,
    "decay_share": 0.6,
}
# The `fast` learning rate causes catastrophic forgetting in an already fine-tuned reader.
_FINE_TUNED_PRESET = {"learning_rate": 3e-5}
EMBEDDINGS_ONLY_FRACTION = (
    0.01  # a `frozen_share` that rounds to 0 layers, and freezes only embeddings
)
# Pruning degrades every layer of a student, so all are trained, at a high rate.
_PRUNED_STUDENT_PRESET = {"learning_rate": 3e-4, "frozen_share": EMBEDDINGS_ONLY_FRACTION}
# Cropping short passages saves little time, and removes evidence of answerability.
_SHORT_PASSAGE_PRESET = {"short_crops": False, "learning_rate": 5e-5}
_MAX_SHORT_PASSAGE_TOKENS = 160
# Overriding one of these invalidates the derived settings of a run that is used as a recipe.
_INPUT_SETTINGS = {"window", "encoder", "teacher", "train_size", "batch_size", "epochs", "steps"}


def apply_fast_recipe[S: Settings](
    settings: S, overrides: Collection[str], mean_token_count: float, is_fine_tuned: bool
) -> S:
    """Return the `fast` settings adapted to the data and the encoder, except for `overrides`."""
    changes = _SHORT_PASSAGE_PRESET if mean_token_count <= _MAX_SHORT_PASSAGE_TOKENS else {}
    if is_initialised_from_teacher(settings):
        changes = changes | _PRUNED_STUDENT_PRESET
    elif is_fine_tuned:
        changes = changes | _FINE_TUNED_PRESET
    return replace(settings, **{name: changes[name] for name in changes if name not in overrides})


def get_settings_class(model: str) -> type[Settings]:
    if (settings_class := MODELS[model].settings) is None:
        raise UsageError(f"{model} needs no training. Run it directly: mrc predict --model {model}")
    return settings_class


def get_named_recipes(model: str) -> dict[str, dict[str, Any]]:
    """Return a reader's presets. `fast` equals `full` for a reader that trains no encoder."""
    fast = _FAST_RECIPE if issubclass(get_settings_class(model), EncoderSettings) else {}
    return {"fast": fast, "full": {}, "paper": MODELS[model].paper} | BASELINE_RECIPES.get(
        model, {}
    )


def is_paper_recipe(model: str, recipe: str) -> bool:
    return recipe == "paper" or recipe in BASELINE_RECIPES.get(model, {})


def resolve_settings(model: str, data: str, recipe: str, overrides: Mapping[str, Any]) -> Settings:
    """Apply `overrides` to `recipe`, which is the name of a recipe or a run directory."""
    settings_class, named_recipes = get_settings_class(model), get_named_recipes(model)
    if recipe in named_recipes:
        values = named_recipes[recipe]
    elif runs.is_run(Path(recipe)):
        manifest = runs.Run.open(Path(recipe)).manifest
        if manifest.model != model:
            raise UsageError(f"--recipe {recipe} is a run of {manifest.model}, not of {model}")
        has_new_inputs = manifest.data != data or overrides.keys() & _INPUT_SETTINGS
        values = manifest.get_configured_settings() if has_new_inputs else manifest.settings
        has_new_teacher = "teacher" in overrides
        if has_new_teacher and is_initialised_from_teacher(build_settings(settings_class, values)):
            values = values | {"encoder": None}  # so that the new teacher initialises the student
    else:
        valid_names = [*named_recipes, *map(str, runs.list_run_directories())]
        raise create_unknown_name_error("recipe", recipe, valid_names)
    if "epochs" in overrides:
        values = values | {"steps": None}
    for name in overrides.keys() - set(settings_class.__struct_fields__):
        readers = [
            reader
            for reader, entry in MODELS.items()
            if entry.settings and name in entry.settings.__struct_fields__
        ]
        if readers:
            raise UsageError(f"'{name}' is a setting of {', '.join(readers)}, and not of {model}")
    return build_settings(settings_class, {**values, **overrides})


def build_recipe_table(model: str) -> list[Record]:
    """Build one row per setting of `model`, with its value in each named recipe."""
    recipes = {
        name: asdict(resolve_settings(model, "", name, {})) for name in get_named_recipes(model)
    }
    return [
        {"kind": "setting", "name": name} | {recipe: recipes[recipe][name] for recipe in recipes}
        for name in recipes["full"]
    ]


def build_defaults_table() -> list[Record]:
    """Build one row per setting and pair of CPU and GPU defaults, with the readers that use it."""
    readers: dict[tuple[str, Any, Any], list[str]] = {}
    trainable_models = [name for name, model in MODELS.items() if model.settings]
    for model in trainable_models:
        for row in build_recipe_table(model):
            readers.setdefault((row["name"], row["fast"], row["full"]), []).append(model)
    return [
        {"kind": "setting", "name": name, "default": fast, "gpu_default": full}
        | {"models": ["all"] if models == trainable_models else models}
        for (name, fast, full), models in sorted(readers.items(), key=lambda item: item[0][0])
    ]
