"""Format 1 runs open, predict and resume."""

import json
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

import mrc_cli
from mrc_cli import runs
from mrc_cli.models import MODELS
from mrc_cli.models.layers.recurrent import BiLstm
from mrc_cli.models.loading import load_network
from mrc_cli.models.migration import FORMAT_1_ATTRIBUTES, migrate_tensor_names
from mrc_cli.models.weights import load_weights, save_weights
from mrc_cli.records import encode_json_line
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training import checkpoints, job
from tests.toys import FIXTURE_RUN, create_gap_record

TESTS_DIRECTORY = Path(__file__).parents[1]
CASES = json.loads((TESTS_DIRECTORY / "fixtures" / "format-1-parameters.json").read_bytes())
SETTINGS = {
    "steps": 2,
    "score_every": 1,
    "batch_size": 2,
    "precision": "float32",
    "width": 8,
    "encoder_layers": 1,
}


class CustomBiLstm(BiLstm):
    pass


@pytest.fixture
def example_plugin(monkeypatch):
    monkeypatch.syspath_prepend(TESTS_DIRECTORY.parent / "examples" / "plugin")
    monkeypatch.setitem(MODELS._entries, "lean", resolve_name("mrc_extras:READER"))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def assert_equal_weights(actual_run, expected_run):
    actual, expected = (load_network(run).state_dict() for run in (actual_run, expected_run))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def train_until_first_checkpoint(case, encoder):
    model = MODELS[case["model"]]
    if model.task == ZERO_PRONOUN:
        records = [create_gap_record(4, seed=seed) for seed in range(8)]
    else:
        records = [
            {
                "question": "which?",
                "context": f"the mill {index}",
                "answers": [{"text": "mill", "start": 4}],
            }
            for index in range(8)
        ]
    Path("data.jsonl").write_bytes(b"".join(map(encode_json_line, records)))
    fields = model.settings.__struct_fields__
    settings = {name: SETTINGS[name] for name in SETTINGS if name in fields} | case["settings"]
    save_tensors = checkpoints.save_tensors

    def save_and_interrupt(*arguments):
        save_tensors(*arguments)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "save_tensors", save_and_interrupt)
        mrc_cli.train(case["model"], "data.jsonl", out="run", encoder=encoder, **settings)
    return Path("run")


def convert_to_format_1(directory, old_names):
    """Rewrite a run in place. `old_names` maps current tensor names to format 1 names."""
    old_names = old_names | {f"network/{new}": f"network/{old}" for new, old in old_names.items()}
    for path in list(directory.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            header = {"mrc": file.metadata()["mrc"]}
        tensors = {old_names.get(name, name): t.clone() for name, t in load_file(path).items()}
        save_file(tensors, path, header)
    manifest_path = directory / runs.MANIFEST_FILE
    fields = json.loads(manifest_path.read_bytes())
    manifest_path.write_text(json.dumps(fields | {"format": 1, "checksums": {}}))
    return directory


@pytest.mark.parametrize("name", CASES)
def test_format_1_run_resumes_and_loads_identical_weights(name, encoder, example_plugin):
    directory = train_until_first_checkpoint(CASES[name], encoder)
    unfinished_directory = shutil.copytree(directory, Path("unfinished"))
    expected_run = job.resume_run(directory)
    # Names are paired by position, so a change of parameter order fails too.
    parameters = dict(load_network(expected_run).named_parameters())
    current_names = [key for key in parameters if not key.startswith("encoder.model.")]
    old_names = dict(zip(current_names, CASES[name]["parameters"], strict=True))

    convert_to_format_1(unfinished_directory, old_names)
    assert_equal_weights(job.resume_run(unfinished_directory), expected_run)
    assert runs.Run.open(unfinished_directory).manifest.format == 2

    finished_directory = convert_to_format_1(shutil.copytree(directory, Path("copy")), old_names)
    assert_equal_weights(runs.Run.open(finished_directory), expected_run)


def test_migration_table_names_existing_classes():
    for name in FORMAT_1_ATTRIBUTES:
        assert issubclass(resolve_name(f"mrc_cli.models.{name}"), nn.Module)


def test_migration_renames_by_module_class():
    network = nn.ModuleDict(
        {"narrow": nn.Linear(2, 2), "projection": nn.Linear(2, 2), "rnn": CustomBiLstm(2, 2)}
    )
    tensors = {"narrow.bias": 0, "projection.bias": 1, "rnn.ahead.bias_ih_l0": 2}
    expected = {"narrow.bias": 0, "projection.bias": 1, "rnn.forward_rnn.bias_ih_l0": 2}
    assert migrate_tensor_names(tensors, network) == expected


def test_format_2_file_is_not_migrated():
    saved, restored = BiLstm(2, 2), BiLstm(2, 2)
    saved.ahead, restored.ahead = nn.LSTM(2, 1), nn.LSTM(2, 1)
    save_weights(saved, Path("weights.safetensors"), {})
    load_weights(restored, Path("weights.safetensors"))
    torch.testing.assert_close(restored.state_dict(), saved.state_dict(), rtol=0, atol=0)


def test_predict_does_not_rewrite_a_format_1_run():
    directory = shutil.copytree(FIXTURE_RUN, Path("run"))
    mrc_cli.Reader.load(directory, exact=True).answer("谁？", "红 1")
    assert read_files(directory) == read_files(FIXTURE_RUN)


@pytest.mark.parametrize("option", ["encoder", "teacher"])
def test_format_1_run_is_accepted_as_encoder_and_teacher(option):
    run = mrc_cli.train("bert", "sample-zh", steps=1, **{option: str(FIXTURE_RUN)})
    assert run.manifest.finished and run.manifest.format == 2


def test_calibrated_copy_has_a_format_2_manifest_and_loads_format_1_weights():
    mrc_cli.calibrate(FIXTURE_RUN, "sample-zh", out="calibrated", exact=True)
    run = runs.Run.open(Path("calibrated"))
    assert run.manifest.format == 2
    assert_equal_weights(run, runs.Run.open(FIXTURE_RUN))
