"""The host's limit on GPU throughput: `mrc predict` with a negligible network, JSONL to JSONL.

The network is RoBERTa with one layer of width 32. It runs on the CPU, in the torch runtime and
with the batches of a GPU. The target is 3,000 SQuAD records per second on two cores.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import MODEL, describe_machine, print_table, time_stream, write_records

import mrc_cli
from mrc_cli.models import hub

ROUND_COUNT = 3
# `mrc`, except that a CPU loads the model and its runtime as a GPU does.
COMMAND_SOURCE = """
from mrc_cli.commands.app import main
from mrc_cli.inference import model_selection

def open_engine(loader, exact):
    from mrc_cli.export.torch_cache import load_converted_model
    from mrc_cli.runtimes.torch_runtime import TorchRuntime

    model = load_converted_model(loader)
    return loader.build_engine(model.featuriser, TorchRuntime(model.network), model.languages)

model_selection.open_exported_engine = open_engine
main()
"""


def save_tiny_checkpoint(directory: Path) -> Path:
    import torch
    from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer

    source = hub.fetch_checkpoint(MODEL)
    config = AutoConfig.from_pretrained(
        source, hidden_size=32, num_hidden_layers=1, num_attention_heads=1, intermediate_size=32
    )
    torch.manual_seed(0)
    AutoModelForQuestionAnswering.from_config(config).save_pretrained(directory)
    AutoTokenizer.from_pretrained(source).save_pretrained(directory)
    return directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-tokens", default="16384", help="tokens in a forward pass")
    parser.add_argument("--threads", default="2", help="threads of the forward pass")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        checkpoint = save_tiny_checkpoint(directory / "checkpoint")
        records = list(mrc_cli.load("squad:dev"))
        os.environ.update(
            MRC_CACHE_DIR=str(directory / "cache"),
            MRC_DEVICE="cpu",
            MRC_BATCH_TOKENS=arguments.batch_tokens,
            OMP_NUM_THREADS=arguments.threads,
            OMP_WAIT_POLICY="PASSIVE",  # spinning threads would take a core from the host
        )
        command = [sys.executable, "-c", COMMAND_SOURCE, "predict", "--model", checkpoint]
        time_stream([*command, write_records(records[:2], directory / "warm-up.jsonl")])
        questions = write_records(records, directory / "questions.jsonl")
        timings = [time_stream([*command, questions]) for _ in range(ROUND_COUNT)]
    print(f"{describe_machine()}\n")
    row = {
        "records": f"{len(records):,}",
        "records per second": f"{median(timing.rate for timing in timings):,.0f}",
        "first answer": f"{median(timing.first_seconds for timing in timings):.1f} s",
    }
    print_table([row])


if __name__ == "__main__":
    main()
