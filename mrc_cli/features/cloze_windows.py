"""Featurise a gap for a masked language model, with each candidate substituted into it.

One window has all the substitutions. The text before the gap is encoded once, as a prefix. Each
block after it is one masked continuation, which attends to the prefix and to itself only, and whose
positions start where the prefix ends. The limits below bound the length of a window.
"""

import re
from collections.abc import Iterator

import numpy as np

from mrc_cli.errors import MrcError
from mrc_cli.features.gap_windows import find_candidates
from mrc_cli.features.subwords import SubwordTokenizer, TokenSequence
from mrc_cli.features.windows import InputArrays, Window
from mrc_cli.languages import OffsetRange
from mrc_cli.languages.tag_rules import CLASSIFIER, CLAUSE_ENDS, NUMERAL
from mrc_cli.records import Record
from mrc_cli.tasks import ZERO_PRONOUN

# Values of `blocks`. Continuations are numbered after these, and 0 is padding.
PREFIX_BLOCK, PREFIX_END_BLOCK = 1, 2

MAX_SCORED_PHRASES = 12
_MAX_PREFIX_TOKENS, _MAX_PHRASE_TOKENS, _MAX_SUFFIX_TOKENS = 80, 8, 12
_SCORED_SUFFIX_TOKENS = 4
_MAX_CHARACTERS_PER_TOKEN = 4  # for slicing a long text before it is tokenised
# These four were chosen on benchmarks/zero_pronouns_dev_model_labelled.jsonl.
_SUFFIX_WEIGHT = 0.5
_CLAUSE_START_PRIOR, _DETERMINER_PRIOR, _NESTED_PRIOR = 1.0, 2.0, -1.0
_CLAUSE_START_DISTANCE_FACTOR = 0.25  # a subject stays a likely antecedent for longer
_UNSCORED_PRIOR = -100.0
_DISTANCE_PENALTY = 0.01  # per rank; selects the nearest mention of a repeated phrase
# An omitted noun phrase is definite, so 一袋苹果 is substituted as 苹果.
_INDEFINITE_DETERMINER = re.compile(f"^{NUMERAL}{CLASSIFIER}(?=.)")
_DETERMINER = re.compile(f"([这那该]|{NUMERAL}){CLASSIFIER}")


def _compute_priors(text: str, gap: int, spans: list[OffsetRange]) -> tuple[np.ndarray, list[int]]:
    """Return each candidate's prior score, and the candidates' indexes in scoring order."""
    starts, ends = np.array(spans).T
    starts_clause = np.array([not start or text[start - 1] in CLAUSE_ENDS for start in starts])
    has_determiner = np.array([bool(_DETERMINER.match(text, *span)) for span in spans])
    is_nested = ((starts <= starts[:, None]) & (ends >= ends[:, None])).sum(1) > 1
    distances = np.abs(gap - ends) * np.where(starts_clause, _CLAUSE_START_DISTANCE_FACTOR, 1)
    order = distances.argsort(kind="stable")
    priors = (
        _CLAUSE_START_PRIOR * starts_clause
        + _DETERMINER_PRIOR * has_determiner
        + _NESTED_PRIOR * is_nested
        - _DISTANCE_PENALTY * order.argsort()
    )
    return priors.astype(np.float32), order.tolist()


class _BlockSequence:
    """Accumulates the tokens of a window, and the masked targets among them."""

    def __init__(self, prefix: list[int], end_ids: list[int], mask_id: int) -> None:
        self._prefix_length, self._end_ids, self._mask_id = len(prefix), end_ids, mask_id
        self.ids = [*prefix, *end_ids]
        self.positions = list(range(len(self.ids)))
        self.blocks = [PREFIX_BLOCK] * len(prefix) + [PREFIX_END_BLOCK] * len(end_ids)
        self.masked_positions: list[int] = []
        self.target_ids: list[int] = []
        self._offsets: dict[tuple[int, ...], int] = {}

    def add_targets(self, tokens: list[int], start: int, end: int) -> range:
        """Add a block with `tokens[start:end]` masked, and return the indexes of those targets."""
        block = (*tokens[:start], *[self._mask_id] * (end - start), *tokens[end:], *self._end_ids)
        if block not in self._offsets:  # masked phrases of one length share a block
            self._offsets[block] = len(self.ids)
            self.ids += block
            self.positions += range(self._prefix_length, self._prefix_length + len(block))
            self.blocks += [PREFIX_END_BLOCK + len(self._offsets)] * len(block)
        self.masked_positions += range(self._offsets[block] + start, self._offsets[block] + end)
        self.target_ids += tokens[start:end]
        return range(len(self.target_ids) - (end - start), len(self.target_ids))

    def to_arrays(self) -> InputArrays:
        names = ("ids", "positions", "blocks", "masked_positions", "target_ids")
        return {name: np.array(getattr(self, name), np.int64) for name in names}


class ClozeFeaturiser:
    task = ZERO_PRONOUN
    window_config = None

    def __init__(self, tokenizer: SubwordTokenizer) -> None:
        self.tokenizer = tokenizer
        if (mask_id := tokenizer.tokenizer.token_to_id("[MASK]")) is None:
            raise MrcError("the language model has no [MASK] token. Pass a BERT checkpoint.")
        self._mask_id: int = mask_id

    def iter_record_windows(self, record: Record) -> Iterator[Window]:
        """Yield one window, or none if the gap has no candidates."""
        if spans := find_candidates(record):
            starts, ends = np.array(spans, np.int64).T
            inputs = self.build_inputs(record["context"], record["gap"], spans)
            yield Window(inputs, TokenSequence(inputs["context_positions"], starts, ends))

    def build_inputs(self, text: str, gap: int, spans: list[OffsetRange]) -> InputArrays:
        prefix = self._encode_end(text[:gap], _MAX_PREFIX_TOKENS)
        suffix_text = text[gap : gap + _MAX_CHARACTERS_PER_TOKEN * _MAX_SUFFIX_TOKENS]
        suffix = self.tokenizer.tokenize(suffix_text).ids[:_MAX_SUFFIX_TOKENS].tolist()
        sequence = _BlockSequence(
            [*self.tokenizer.prefix_ids, *prefix], self.tokenizer.suffix_ids, self._mask_id
        )
        shape = len(spans), _MAX_PHRASE_TOKENS + _SCORED_SUFFIX_TOKENS
        indexes, weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        priors, order = _compute_priors(text, gap, spans)
        rows_by_phrase: dict[str, int] = {}
        for row in order:
            phrase = _INDEFINITE_DETERMINER.sub("", text[slice(*spans[row])])
            if (scored_row := rows_by_phrase.get(phrase)) is not None:
                indexes[row], weights[row] = indexes[scored_row], weights[scored_row]
            elif len(rows_by_phrase) < MAX_SCORED_PHRASES:
                rows_by_phrase[phrase] = row
                targets = self._add_phrase(sequence, phrase, suffix)
                indexes[row, : len(targets)] = list(targets)
                weights[row, : len(targets)] = list(targets.values())
            else:
                priors[row] += _UNSCORED_PRIOR
        return sequence.to_arrays() | {
            "context_positions": np.arange(len(spans), dtype=np.int64),
            "target_indexes": indexes,
            "target_weights": weights,
            "priors": priors,
        }

    def _add_phrase(
        self, sequence: _BlockSequence, phrase: str, suffix: list[int]
    ) -> dict[int, float]:
        """Add the blocks of one substitution, and return the weight of each target index."""
        # A phrase of characters that the tokenizer drops gets the improbable target [MASK].
        phrase_ids = self._encode_end(phrase, _MAX_PHRASE_TOKENS) or [self._mask_id]
        tokens, length = [*phrase_ids, *suffix], len(phrase_ids)
        weights = dict.fromkeys(sequence.add_targets(tokens, 0, length), 1 / length)
        if suffix:
            end = min(len(tokens), length + _SCORED_SUFFIX_TOKENS)
            weights |= dict.fromkeys(sequence.add_targets(tokens, length, end), _SUFFIX_WEIGHT)
        return weights

    def _encode_end(self, text: str, token_count: int) -> list[int]:
        """Return the ids of the last `token_count` tokens of `text`."""
        tokens = self.tokenizer.tokenize(text[-_MAX_CHARACTERS_PER_TOKEN * token_count :])
        return list(tokens.ids[-token_count:].tolist())

    def build_sample_window(self, question: str, context: str) -> Window:
        """Build the window of a gap at the last clause of `context`; `question` is unused."""
        return next(self.iter_record_windows({"context": context, "gap": context.rfind("，") + 1}))

    def build_boundary_inputs(self) -> list[InputArrays]:
        text = "甲乙丙丁戊己庚辛壬癸" * 20
        spans = [(start, 2 * start + 1) for start in range(MAX_SCORED_PHRASES + 1)]
        return [self.build_inputs(text[:1], 1, spans[:1]), self.build_inputs(text, 100, spans)]
