"""Tokenizers, encoders and readers that are small enough to build in a test."""

from concurrent.futures import Future
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import mrc_cli
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig, WindowScores
from mrc_cli.inference.reader import Reader
from mrc_cli.runtimes.engine import Engine

FIXTURE_RUN = Path(__file__).parent / "fixtures" / "format-1" / "run"
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def _add_pair_template(tokenizer):
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in ("[CLS]", "[SEP]")],
    )
    return SubwordTokenizer(tokenizer)


def list_distinct_words(text):
    text = normalizers.BertNormalizer(strip_accents=False).normalize_str(text)
    return sorted({word for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)})


def create_wordpiece_tokenizer(text):
    """Create a WordPiece tokenizer, like BERT's, whose vocabulary is the words of `text`."""
    vocabulary = {
        token: index
        for index, token in enumerate([*SPECIAL_TOKENS, *list_distinct_words(f"a {text}")])
    }
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return _add_pair_template(tokenizer)


def create_unigram_tokenizer(pieces):
    """Create a Unigram tokenizer, like XLM-R's: NFKC, with a word's space in its first token."""
    vocabulary = [(piece, -1.0) for piece in [*SPECIAL_TOKENS, "▁", "a", *pieces]]
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=1))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return _add_pair_template(tokenizer)


def create_byte_tokenizer():
    """Create a byte-level BPE tokenizer, like RoBERTa's, with one token per byte."""
    tokens = [*SPECIAL_TOKENS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _add_pair_template(tokenizer)


class StubRuntime:
    """A runtime that gives a start score of 5 to one token id, and an end score of 5 to another."""

    stream_count, queue_depth = 2, 4

    def __init__(self, start_id, end_id, null):
        self.start_id, self.end_id, self.null = start_id, end_id, null
        self.window_lengths = []
        self.close_count = 0

    def submit(self, window):
        self.window_lengths.append(len(window["ids"]))
        ids = window["ids"][window["context_positions"]]
        starts, ends = 5.0 * (ids == self.start_id), 5.0 * (ids == self.end_id)
        future = Future()
        future.set_result(WindowScores(starts, ends, starts + ends, self.null))
        return future

    def close(self):
        self.close_count += 1


def create_stub_engine(
    tokenizer, start_token="a", end_token=None, null=7.0, window_config=None, **fields
):
    get_id = tokenizer.tokenizer.token_to_id
    featuriser = QuestionFeaturiser(tokenizer, window_config or WindowConfig(384, 128, 96, None))
    runtime = StubRuntime(get_id(start_token), get_id(end_token or start_token), null)
    return Engine("toy", featuriser, runtime, **fields)


def create_stub_reader(*arguments, lang=None, **options):
    return Reader(create_stub_engine(*arguments, **options), lang)


@cache
def load_sample_words():
    records = [*mrc_cli.load("sample-en", splits=None), *mrc_cli.load("sample-zh", splits=None)]
    return list_distinct_words(
        " ".join(f"{record['question']} {record['context']}" for record in records)
    )


def create_gap_record(length, suffix_length=3, seed=0, by_position=False):
    """Create a record of random one-character candidates.

    The answer is a random candidate or, with `by_position`, the third before the gap.
    """
    random = Random(seed)
    characters = [word for word in load_sample_words() if "一" <= word <= "龥"]
    context = "，".join(random.sample(characters, length + suffix_length))
    offset = 2 * (max(length - 3, 0) if by_position else random.randrange(length))
    return {
        "context": context,
        "gap": 2 * length,
        "candidates": [{"start": start, "end": start + 1} for start in range(0, 2 * length, 2)],
        "answers": [{"text": context[offset], "start": offset}],
    }


def save_checkpoint(directory, head="BertForQuestionAnswering", width=32, **sizes):
    """Save a randomly initialised BERT with the vocabulary of the English and Chinese samples."""
    import torch
    import transformers

    vocabulary = [*SPECIAL_TOKENS, *load_sample_words()]
    sizes = {"vocab_size": len(vocabulary), "max_position_embeddings": 256, **sizes}
    config = transformers.BertConfig(
        hidden_size=width,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=width,
        **sizes,
    )
    torch.manual_seed(0)
    model = getattr(transformers, head)(config)
    model.save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    return model


def create_random_window(question_length, context_length, seed=0):
    random = np.random.default_rng(seed)
    return {
        "ids": random.integers(5, 200, question_length + context_length + 3),
        "types": np.repeat([0, 1], [question_length + 2, context_length + 1]),
        "question_positions": 1 + np.arange(question_length),
        "context_positions": question_length + 2 + np.arange(context_length),
    }
