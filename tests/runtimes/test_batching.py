"""Batches in the torch runtime, on each device, compared with one window at a time."""

import threading
from itertools import count, islice

import pytest
import torch

import mrc_cli
from mrc_cli import MrcError, Reader
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.inference import batching, planning
from mrc_cli.models.network import Network, SpanScores
from mrc_cli.runtimes.engine import Engine
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from tests.toys import create_byte_tokenizer

RECORD = {"question": "Who came?", "context": "Ann came."}


class LookupNetwork(Network):
    """Scores a token by its id, with small integers that are exact and often tie."""

    def __init__(self):
        super().__init__()
        table = torch.randint(-9, 9, (300, 2), generator=torch.Generator().manual_seed(0))
        self.table = torch.nn.Parameter(table.float())
        self.batch_sizes = []

    def score(self, batch):
        self.batch_sizes.append(len(batch["ids"]))
        start, end = self.table[batch["ids"].gather(1, batch["context_positions"])].unbind(2)
        return SpanScores(start, end, start + end, self.table[batch["ids"][:, 3], 0] + 12)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def network(request):
    return LookupNetwork().to(request.param)


def create_reader(network, batch_tokens=2000):
    featuriser = QuestionFeaturiser(create_byte_tokenizer(), WindowConfig(256, 32, 64, None))
    return Reader(Engine("lookup", featuriser, TorchRuntime(network, batch_tokens=batch_tokens)))


def create_mixed_records():
    samples = [list(mrc_cli.load(f"sample-{lang}"))[:8] for lang in ("en", "zh", "vi")]
    unusual_records = [
        {"context": "No question."},
        {"question": "Who?", "context": " "},
        {"question": "Who?", "context": "Half a pair: \ud800"},
        {"question": "\u200b", "context": "The question has no token."},
        {"question": "Who came? " * 30, "context": "The question is truncated."},
        {"question": "Which word?", "context": "Antidisestablishmentarianism again"},
        {"question": "Who?", "documents": ["Bo\u00a0 left.", "", "Li [SEP] stayed."]},
        {"question": "Where is the key?", "context": "It is raining today. " * 300},
    ]
    return [record for group in zip(*samples, unusual_records, strict=True) for record in group]


@pytest.mark.parametrize("top_k", [1, 3])
def test_batched_predictions_equal_unbatched_predictions(network, top_k):
    records = create_mixed_records()
    with create_reader(LookupNetwork(), 1) as reference, create_reader(network) as reader:
        expected = list(reference.predict(records, top_k=top_k))
        actual = list(reader.predict(records, top_k=top_k))
    for pair in zip(actual, expected, strict=True):
        confidences = [
            [
                item.pop("confidence", 0)
                for item in [prediction, *prediction.get("alternatives", [])]
            ]
            for prediction in (record["prediction"] for record in pair)
        ]
        assert confidences[0] == pytest.approx(confidences[1], abs=2e-4)
    assert actual == expected
    assert sum("error" in record["prediction"] for record in actual) == 3


def test_available_records_share_a_pass(network, monkeypatch):
    monkeypatch.setattr("mrc_cli.inference.prefetch._READY_TIMEOUT_SECONDS", 20)
    assert len(list(create_reader(network).predict([RECORD] * 50))) == 50
    assert network.batch_sizes == [50]


def test_each_record_is_answered_before_the_next_arrives(network):
    answered = threading.Semaphore(0)

    def generate_records():
        for _ in range(3):
            yield RECORD
            assert answered.acquire(timeout=20)

    for _ in create_reader(network).predict(generate_records()):
        answered.release()
    assert network.batch_sizes == [1, 1, 1]


def test_records_before_an_input_failure_are_answered(network):
    def generate_records():
        yield from [RECORD] * 5
        raise MrcError("the input is damaged")

    results = create_reader(network).predict(generate_records())
    assert len(list(islice(results, 5))) == 5
    with pytest.raises(MrcError, match="damaged"):
        next(results)


def test_infinite_input_has_bounded_lookahead(network, monkeypatch):
    for module, name in (
        (batching, "_FIRST_BATCH_CHARACTERS"),
        (batching, "_MAX_BATCH_CHARACTERS"),
        (planning, "_LOOKAHEAD_CHARACTERS"),
    ):
        monkeypatch.setattr(module, name, 5000)  # 10 short records
    numbers = count()
    results = create_reader(network).predict(RECORD | {"id": number} for number in numbers)
    assert [record["id"] for record in islice(results, 100)] == list(range(100))
    results.close()
    assert next(numbers) < 160


def test_corrupt_weights_are_reported(network):
    network.table.data.fill_(torch.nan)
    with pytest.raises(MrcError, match="not numbers"):
        list(create_reader(network).predict([RECORD]))
