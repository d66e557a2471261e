"""Tokenize text into words, for the readers that use word vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize
from zlib import crc32

import numpy as np
from tokenizers import Tokenizer, models

from mrc_cli import runs
from mrc_cli.features.normalisation import build_context_view, build_word_view
from mrc_cli.features.subwords import (
    SubwordTokenizer,
    TokenSequence,
    is_blank,
    load_tokenizer_file,
    tokenize_view,
)
from mrc_cli.features.text_view import TextView
from mrc_cli.features.windows import InputArrays
from mrc_cli.languages import (
    PARTS_OF_SPEECH,
    fold_text,
    is_word,
    load_stop_words,
    segment_words,
    tag_words,
)
from mrc_cli.languages.detection import detect_text_language
from mrc_cli.languages.terms import stem_word

# The columns of a word's ids: hashes of three spellings, then the rows that its vector averages.
SURFACE, FOLDED, STEM, WORD_CLASS, TAG = range(5)
MAX_EMBEDDING_ROWS = 6
ROWS = slice(5, 5 + MAX_EMBEDDING_ROWS)
_COLUMN_COUNT = ROWS.stop

_UNKNOWN = "[UNK]"
_WORD_CACHE_SIZE = 100_000
_LANGUAGE_SAMPLE_LENGTH = 1000


class WordClass(IntEnum):
    CONTENT, FUNCTION, PUNCTUATION = range(3)


def make_vector_key(word: str) -> str:
    """Return a word's key in a vector file: case-folded, with syllables joined by `_`."""
    return fold_text(word).replace(" ", "_")


class Vocabulary:
    """Maps a word to embedding rows: one, or one per subword or syllable. Row 0 is padding."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._is_word_level = isinstance(tokenizer.model, models.WordLevel)
        tokenizer.encode_special_tokens = True

    @classmethod
    def from_words(cls, keys: Iterable[str]) -> "Vocabulary":
        rows = {key: row for row, key in enumerate([_UNKNOWN, *keys])}
        return cls(Tokenizer(models.WordLevel(rows, _UNKNOWN)))

    @classmethod
    def load(cls, directory: Path) -> "Vocabulary":
        return cls(load_tokenizer_file(directory / runs.VOCABULARY_FILE))

    def save(self, directory: Path) -> None:
        self.tokenizer.save(str(directory / runs.VOCABULARY_FILE), pretty=False)

    @property
    def size(self) -> int:
        return int(self.tokenizer.get_vocab_size()) + (not self._is_word_level)

    def get_embedding_rows(self, word: str) -> list[int]:
        if self._is_word_level:
            get_row, key = self.tokenizer.token_to_id, make_vector_key(word)
            rows = [get_row(key)] if get_row(key) else map(get_row, key.split("_"))
            return [row for row in rows if row][:MAX_EMBEDDING_ROWS] or [0]
        encoding = self.tokenizer.encode(f" {normalize('NFC', word)}", add_special_tokens=False)
        return [token_id + 1 for token_id in encoding.ids[:MAX_EMBEDDING_ROWS]]


class WordTokenizer:
    """A word-level tokenizer. With several `languages`, it detects each text's language."""

    special_token_count = 0

    def __init__(
        self, vocabulary: Vocabulary | None, languages: Sequence[str], has_tags: bool = False
    ) -> None:
        self.vocabulary, self._languages, self._has_tags = vocabulary, languages, has_tags
        self.get_embedding_rows = lru_cache(maxsize=_WORD_CACHE_SIZE)(
            vocabulary.get_embedding_rows if vocabulary else lambda _: []
        )
        self._get_columns = lru_cache(maxsize=_WORD_CACHE_SIZE)(self._compute_columns)

    def save(self, directory: Path) -> None:
        if self.vocabulary:
            self.vocabulary.save(directory)

    def encode(self, text: str) -> TokenSequence:
        return tokenize_view(text, self.tokenize, build_word_view)

    def tokenize(self, text: str) -> TokenSequence:
        lang = choose_language(text, self._languages)
        spans = [
            (start, end)
            for start, end in segment_words(text, lang)
            if not is_blank(text[start:end])
        ]
        words = [text[start:end] for start, end in spans]
        ids = np.array([self._get_columns(word, lang) for word in words], np.int64).reshape(
            -1, _COLUMN_COUNT
        )
        if self._has_tags:
            ids[:, TAG] = [PARTS_OF_SPEECH.index(tag) for tag in tag_words(words, lang)]
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        return TokenSequence(ids, starts, ends)

    def _compute_columns(self, word: str, lang: str) -> list[int]:
        folded = fold_text(word)
        spellings = normalize("NFC", word), folded, stem_word(folded) if lang == "en" else folded
        word_class = WordClass.FUNCTION if folded in load_stop_words(lang) else WordClass.CONTENT
        columns = [*(crc32(spelling.encode()) for spelling in spellings), word_class, 0]
        if not is_word(word):
            columns[WORD_CLASS] = WordClass.PUNCTUATION
        columns += self.get_embedding_rows(word)
        return columns + [0] * (_COLUMN_COUNT - len(columns))

    def build_inputs(self, question: np.ndarray, context: np.ndarray) -> InputArrays:
        words = np.concatenate([question, context])
        return {
            "ids": words[:, FOLDED].copy(),
            "question_positions": np.arange(len(question), dtype=np.int64),
            "context_positions": np.arange(len(question), len(words), dtype=np.int64),
            "rows": words[:, ROWS].copy(),
            "kinds": words[:, WORD_CLASS].copy(),
            "tags": words[:, TAG].copy(),
            "matches": np.concatenate(
                [
                    _compute_match_features(question, context),
                    _compute_match_features(context, question),
                ]
            ),
        }


def _compute_match_features(words: np.ndarray, other_words: np.ndarray) -> np.ndarray:
    """Compute three flags for a match in `other_words` and the term frequency: `(words, 4)`."""
    match_flags = (words[:, None, : STEM + 1] == other_words[None, :, : STEM + 1]).any(1)
    _, unique_indexes, counts = np.unique(words[:, FOLDED], return_inverse=True, return_counts=True)
    return np.column_stack([match_flags, counts[unique_indexes] / max(len(words), 1)]).astype(
        np.float32
    )


class SubwordAndWordTokenizer:
    """Tokenizes into subwords, and appends to each id the columns of the enclosing word."""

    def __init__(self, subword_tokenizer: SubwordTokenizer, word_tokenizer: WordTokenizer) -> None:
        self.subword_tokenizer, self.word_tokenizer = subword_tokenizer, word_tokenizer
        self.special_token_count = subword_tokenizer.special_token_count

    def save(self, directory: Path) -> None:
        self.subword_tokenizer.save(directory)
        self.word_tokenizer.save(directory)

    def encode(self, text: str) -> TokenSequence:
        return tokenize_view(text, self.tokenize)

    def tokenize(self, text: str) -> TokenSequence:
        # `TextView` is the identity view: it only strips white space from the spans.
        subwords = tokenize_view(text, self.subword_tokenizer.tokenize, TextView)
        words = self.word_tokenizer.tokenize(text)
        columns = np.concatenate([words.ids, np.zeros((1, _COLUMN_COUNT), np.int64)])
        word_indexes = np.searchsorted(words.ends, subwords.starts, side="right")
        return TokenSequence(
            np.column_stack([subwords.ids, columns[word_indexes]]), subwords.starts, subwords.ends
        )

    def build_inputs(self, question: np.ndarray, context: np.ndarray) -> InputArrays:
        inputs = self.subword_tokenizer.build_inputs(question[:, 0], context[:, 0])
        positions = np.concatenate([inputs["question_positions"], inputs["context_positions"]])
        for name, values in self.word_tokenizer.build_inputs(
            question[:, 1:], context[:, 1:]
        ).items():
            if name not in inputs:
                inputs[name] = np.zeros((len(inputs["ids"]), *values.shape[1:]), values.dtype)
                inputs[name][positions] = values
        return inputs


def choose_language(text: str, languages: Sequence[str]) -> str:
    if len(languages) == 1:
        return languages[0]
    detected = detect_text_language(text[:_LANGUAGE_SAMPLE_LENGTH])
    return detected if detected in languages else languages[0]


def count_document_frequencies(texts: Iterable[str], languages: Sequence[str]) -> Counter[str]:
    """Count the distinct texts that contain each word, keyed by `make_vector_key`."""
    counts: Counter[str] = Counter()
    for source in dict.fromkeys(texts):
        text = build_context_view(source).text
        spans = segment_words(text, choose_language(text, languages))
        counts.update(sorted({make_vector_key(text[start:end]) for start, end in spans}))
    return counts
