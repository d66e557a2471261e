"""Tokenize text into subwords, with character offsets into the original text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
from tokenizers import Encoding, Tokenizer

from mrc_cli import runs
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.features.normalisation import build_context_view
from mrc_cli.features.text_view import TextView

# The tokenizer needs about a kilobyte a token, so long texts are tokenized in chunks.
_CHUNK_LENGTH = 20_000
_LAST_BREAK = re.compile(r".*(?:\S(?=\s)|[。！？；，])", re.DOTALL)
_INVISIBLE = np.array(
    [
        *(*range(0x21), *range(0x7F, 0xA1), 0xAD, 0x1680, *range(0x2000, 0x2010)),
        *(*range(0x2028, 0x2030), *range(0x205F, 0x2065), *range(0x2066, 0x206A), 0x3000, 0xFEFF),
    ],
    dtype=np.uint32,
)
# Indexed by code point. The last entry stands for every higher one.
_IS_VISIBLE = ~np.isin(np.arange(_INVISIBLE.max() + 2), _INVISIBLE)
_VISIBLE = re.compile(f"[^{''.join(map(chr, _INVISIBLE))}]")


def is_blank(text: str) -> bool:
    return _VISIBLE.search(text) is None


def to_code_points(text: str) -> np.ndarray:
    try:
        return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
    except UnicodeEncodeError as error:
        raise RecordError(f"the text is not valid Unicode at offset {error.start}") from error


@dataclass(frozen=True)
class TokenSequence:
    """Token ids, or rows of ids, with their character spans. White space has an empty span."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, token_slice: slice) -> "TokenSequence":
        return TokenSequence(
            self.ids[token_slice], self.starts[token_slice], self.ends[token_slice]
        )

    def shift_offsets(self, offset: int) -> "TokenSequence":
        return TokenSequence(self.ids, self.starts + offset, self.ends + offset)

    @cached_property
    def visible_mask(self) -> np.ndarray:
        return self.starts < self.ends

    def find_token_range(self, start: int, end: int) -> tuple[int, int] | None:
        """Return the indexes of the first and last token that overlap `[start, end)`."""
        inside = np.flatnonzero(self.visible_mask & (self.ends > start) & (self.starts < end))
        return (int(inside[0]), int(inside[-1])) if len(inside) else None


def tokenize_view(
    text: str,
    tokenize: Callable[[str], TokenSequence],
    build_view: Callable[[str], TextView] = build_context_view,
) -> TokenSequence:
    """Tokenize a view of `text`, and return tokens whose spans index `text`.

    Tokens of white space or of inserted text get empty spans.
    """
    characters = to_code_points(text)
    view = build_view(text)
    return _map_tokens(tokenize(view.text), view, characters)


def _map_tokens(tokens: TokenSequence, view: TextView, characters: np.ndarray) -> TokenSequence:
    """Map the tokens of `view` to its source, whose code points are `characters`."""
    starts, ends = view.map_spans(tokens.starts, tokens.ends)
    # Tokenizers count the space before a word as part of it; an answer does not.
    visible = np.flatnonzero(_IS_VISIBLE.take(characters, mode="clip"))
    first, last = np.searchsorted(visible, starts), np.searchsorted(visible, ends) - 1
    is_visible = first <= last
    starts[is_visible], ends[is_visible] = visible[first[is_visible]], visible[last[is_visible]] + 1
    return TokenSequence(tokens.ids, starts, np.where(is_visible, ends, starts))


class SubwordTokenizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is not a special token
        self.tokenizer = tokenizer
        # Infer the encoder's special tokens and their positions from an example pair.
        pair = tokenizer.encode("a", "a")
        question = [
            index for index, sequence_id in enumerate(pair.sequence_ids) if sequence_id == 0
        ]
        context = [index for index, sequence_id in enumerate(pair.sequence_ids) if sequence_id == 1]
        self.prefix_ids = pair.ids[: question[0]]
        self.separator_ids = pair.ids[question[-1] + 1 : context[0]]
        self.suffix_ids = pair.ids[context[-1] + 1 :]
        self.context_type = pair.type_ids[context[0]]
        # SentencePiece's vocabulary includes special tokens, so an HTML <s> would match one.
        added_tokens = tokenizer.get_added_tokens_decoder().items()
        self._unknown_ids = [
            token_id for token_id, token in added_tokens if "unk" in token.content.lower()
        ][:1]
        self._special_ids = [*self.prefix_ids, *self.separator_ids, *self.suffix_ids]
        self._template = [
            np.array(ids, np.int64)
            for ids in (self.prefix_ids, self.separator_ids, self.suffix_ids)
        ]

    @classmethod
    def load(cls, directory: Path) -> "SubwordTokenizer":
        return cls(load_tokenizer_file(directory / runs.TOKENIZER_FILE))

    def save(self, directory: Path) -> None:
        self.tokenizer.save(str(directory / runs.TOKENIZER_FILE), pretty=False)

    @property
    def special_token_count(self) -> int:
        return len(self.prefix_ids) + len(self.separator_ids) + len(self.suffix_ids)

    def encode(self, text: str) -> TokenSequence:
        return tokenize_view(text, self.tokenize)

    def tokenize(self, text: str) -> TokenSequence:
        return self._join_chunks(
            [
                _build_table(
                    self.tokenizer.encode(text[start:end], add_special_tokens=False), start
                )
                for start, end in _split_chunks(text)
            ]
        )

    def encode_batch(self, texts: Sequence[str]) -> list[TokenSequence]:
        """Do the same as `encode` for each text, on the tokenizer's threads."""
        characters, views = list(map(to_code_points, texts)), list(map(build_context_view, texts))
        ranges = [list(_split_chunks(view.text)) for view in views]
        chunks = [
            view.text[start:end]
            for view, view_ranges in zip(views, ranges, strict=True)
            for start, end in view_ranges
        ]
        encodings = iter(self.tokenizer.encode_batch(chunks, add_special_tokens=False))
        sequences = (
            self._join_chunks([_build_table(next(encodings), start) for start, _ in view_ranges])
            for view_ranges in ranges
        )
        return list(map(_map_tokens, sequences, views, characters))

    def tokenize_ids(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return `tokenize(text).ids` for each text, computed on the tokenizer's threads."""
        if any(len(text) > _CHUNK_LENGTH for text in texts):
            return [self.tokenize(text).ids for text in texts]
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        rows = [encoding.ids for encoding in encodings]
        ids = self._replace_special_ids(np.fromiter(chain.from_iterable(rows), np.int64))
        return [ids[start:end] for start, end in pairwise([0, *accumulate(map(len, rows))])]

    def build_inputs(self, question: np.ndarray, context: np.ndarray) -> dict[str, np.ndarray]:
        prefix, separator, suffix = self._template
        segments = (prefix, question, separator, context, suffix)
        ids = np.concatenate(segments, dtype=np.int64, casting="unsafe")
        question_end = len(prefix) + len(question)
        context_start = question_end + len(separator)
        types = np.zeros(len(ids), np.int64)
        types[context_start:] = self.context_type
        return {
            "ids": ids,
            "types": types,
            "question_positions": np.arange(len(prefix), question_end, dtype=np.int64),
            "context_positions": np.arange(context_start, len(ids) - len(suffix), dtype=np.int64),
        }

    def _join_chunks(self, tables: list[np.ndarray]) -> TokenSequence:
        ids, starts, ends = np.concatenate(tables, axis=1)
        return TokenSequence(self._replace_special_ids(ids), starts, ends)

    def _replace_special_ids(self, ids: np.ndarray) -> np.ndarray:
        if self._unknown_ids:
            ids[(ids[:, None] == self._special_ids).any(1)] = self._unknown_ids
        return ids


def _build_table(encoding: Encoding, offset: int) -> np.ndarray:
    """Return the ids, starts and ends of a chunk at `offset`, shape `(3, tokens)`."""
    table = np.empty((3, len(encoding)), np.int64)
    table[0] = encoding.ids
    table[1:] = np.fromiter(chain.from_iterable(encoding.offsets), np.int64).reshape(-1, 2).T
    table[1:] += offset
    return table


def load_tokenizer_file(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises only the base class
        raise MrcError(f"{path} is damaged: {error}") from error


def _split_chunks(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > _CHUNK_LENGTH:
        limit = start + _CHUNK_LENGTH
        match = _LAST_BREAK.match(text, start, limit)
        end = match.end() if match else limit
        yield start, end
        start = end
    yield start, len(text)
