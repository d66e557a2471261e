from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.datasets.sampling import sample_records
from mrc_cli.datasets.splitting import parse_split_fractions, split_by_passage
from mrc_cli.errors import MrcError, UsageError

HALVES = {"train": 0.5, "dev": 0.5}


def test_sample_is_uniform_seeded_and_ordered():
    samples = [sample_records(range(10), 3, seed) for seed in range(1000)]
    assert all(sample == sorted(set(sample)) and len(sample) == 3 for sample in samples)
    assert all(240 < count < 360 for count in Counter(n for d in samples for n in d).values())
    assert sample_records(range(10), 3, 7) == samples[7]
    assert sample_records(range(2), 5, 0) == [0, 1]


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=2)), st.integers(0, 99))
def test_splits_partition_records_with_disjoint_passages(documents, seed):
    records = [{"id": n, "documents": texts} for n, texts in enumerate([*documents, ["y"], ["z"]])]
    train, dev = split_by_passage(records, HALVES, seed).values()
    assert train and dev
    assert sorted(record["id"] for record in train + dev) == list(range(len(records)))
    assert {t for r in train for t in r["documents"]}.isdisjoint(
        t for r in dev for t in r["documents"]
    )


def test_passages_are_compared_after_normalisation():
    with pytest.raises(MrcError, match="1 separate passages cannot fill 2"):
        split_by_passage([{"context": "cá kho"}, {"context": " ca\u0301\r\nkho"}], HALVES, 0)


@pytest.mark.parametrize("text", ["", "train=0.8", "a=.5,A=.5", "a=1,b=0", "../a=1", "a=80,b=20"])
def test_invalid_split_fractions_are_rejected(text):
    with pytest.raises(UsageError, match="--split"):
        parse_split_fractions(text)
