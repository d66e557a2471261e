"""ChineseBERT's tokenizer: subwords, and eight pinyin letter ids for each Chinese character."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from tokenizers import Tokenizer

from mrc_cli import runs
from mrc_cli.errors import MrcError
from mrc_cli.features.subwords import SubwordTokenizer, TokenSequence, load_tokenizer_file

PINYIN_LENGTH = 8
# The paths of the pinyin tables in a published checkpoint.
LETTER_IDS_FILE, SYLLABLE_IDS_FILE = "config/pinyin_map.json", "config/pinyin2tensor.json"

# A token's letter ids are packed above its vocabulary id, in one int64. Code that slices and
# concatenates token ids therefore keeps them aligned. `build_inputs` unpacks them.
_TOKEN_BITS, _LETTER_BITS = 23, 5
_LETTER_SHIFTS = _TOKEN_BITS + _LETTER_BITS * np.arange(PINYIN_LENGTH, dtype=np.int64)
# pypinyin's time is quadratic in the length of a run of Chinese characters, so it is limited.
_HAN_RUN = "[\u3007\u3400-\ufaff\U00020000-\U0003ffff]{1,1000}"

_LetterId = Annotated[int, msgspec.Meta(ge=0, lt=1 << _LETTER_BITS)]
_SyllableIds = Annotated[
    list[_LetterId], msgspec.Meta(min_length=PINYIN_LENGTH, max_length=PINYIN_LENGTH)
]


class _LetterMap(msgspec.Struct):
    char2idx: dict[str, _LetterId]


class PinyinTable(msgspec.Struct, frozen=True):
    """The id of each letter and tone digit, and the padded letter ids of known syllables."""

    letter_ids: dict[str, _LetterId]
    syllable_ids: dict[str, _SyllableIds]

    @classmethod
    def from_checkpoint(cls, directory: Path) -> "PinyinTable":
        return cls(
            _read_json(directory / LETTER_IDS_FILE, _LetterMap).char2idx,
            _read_json(directory / SYLLABLE_IDS_FILE, dict[str, _SyllableIds]),
        )

    @property
    def vocabulary_size(self) -> int:
        """The number of embedding rows that the letter ids require."""
        return 1 + max([0, *self.letter_ids.values(), *map(max, self.syllable_ids.values())])

    def encode_syllable(self, syllable: str) -> list[int]:
        """Return `PINYIN_LENGTH` ids, all 0 if `syllable` is empty or has an unknown letter."""
        if syllable in self.syllable_ids:  # these spell the neutral tone as 5
            return self.syllable_ids[syllable]
        letters = syllable[:PINYIN_LENGTH] if self.letter_ids.keys() >= set(syllable) else ""
        return [self.letter_ids[letter] for letter in letters] + [0] * (
            PINYIN_LENGTH - len(letters)
        )


class PinyinTokenizer(SubwordTokenizer):
    """Adds the input `pinyin`, shape `(tokens, PINYIN_LENGTH)`, to each window."""

    def __init__(self, tokenizer: Tokenizer, table: PinyinTable) -> None:
        super().__init__(tokenizer)
        self.table = table

    @classmethod
    def load(cls, directory: Path) -> "PinyinTokenizer":
        table = _read_json(directory / runs.PINYIN_FILE, PinyinTable)
        return cls(load_tokenizer_file(directory / runs.TOKENIZER_FILE), table)

    def save(self, directory: Path) -> None:
        super().save(directory)
        (directory / runs.PINYIN_FILE).write_bytes(msgspec.json.encode(self.table))

    def tokenize(self, text: str) -> TokenSequence:
        tokens = super().tokenize(text)
        is_character = tokens.ends - tokens.starts == 1
        tokens.ids[is_character] |= self._pack_pinyin(text)[tokens.starts[is_character]]
        return tokens

    def encode_batch(self, texts: Sequence[str]) -> list[TokenSequence]:
        return [self.encode(text) for text in texts]

    def tokenize_ids(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.tokenize(text).ids for text in texts]

    def build_inputs(self, question: np.ndarray, context: np.ndarray) -> dict[str, np.ndarray]:
        inputs = super().build_inputs(question, context)
        packed_ids = inputs["ids"]
        return inputs | {
            "ids": packed_ids % (1 << _TOKEN_BITS),
            "pinyin": (packed_ids[:, None] >> _LETTER_SHIFTS) % (1 << _LETTER_BITS),
        }

    def _pack_pinyin(self, text: str) -> np.ndarray:
        """Return each character's packed letter ids. Its phrase selects among its readings."""
        from pypinyin import Style, lazy_pinyin  # deferred: slow to import

        packed_ids = np.zeros(len(text), np.int64)
        for match in re.finditer(_HAN_RUN, text):
            syllables = lazy_pinyin(match[0], Style.TONE3, errors=lambda run: ["?"] * len(run))
            letter_ids = np.array(list(map(self.table.encode_syllable, syllables)), np.int64)
            packed_ids[match.start() : match.end()] = (letter_ids << _LETTER_SHIFTS).sum(1)
        return packed_ids


def load_subword_tokenizer(directory: Path) -> SubwordTokenizer:
    """Load the subword tokenizer of a run or an export, with its pinyin table if it has one."""
    has_pinyin = (directory / runs.PINYIN_FILE).is_file()
    return (PinyinTokenizer if has_pinyin else SubwordTokenizer).load(directory)


def get_pinyin_table(tokenizer: SubwordTokenizer) -> PinyinTable | None:
    return tokenizer.table if isinstance(tokenizer, PinyinTokenizer) else None


def _read_json[Value](path: Path, value_type: type[Value]) -> Value:
    try:
        return msgspec.json.decode(path.read_bytes(), type=value_type)
    except FileNotFoundError as error:
        raise MrcError(f"ChineseBERT's pinyin table {path} is missing. Restore it.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MrcError(f"{path} is damaged: {error}") from error
