"""Build the windows of one passage, with the headings and table header that precede it."""

from collections.abc import Iterator, Sequence

import numpy as np

from mrc_cli.features.subwords import TokenSequence
from mrc_cli.features.table_passages import find_table_header
from mrc_cli.features.windows import QuestionFeaturiser, Window, compute_window_ranges
from mrc_cli.records import Span

_MAX_HEADING_TOKENS = 48
_MAX_HEADING_LENGTH = 120  # characters of each heading


def iter_passage_windows(
    featuriser: QuestionFeaturiser,
    question: np.ndarray,
    text: str,
    passage: Span,
    headings: Sequence[str] = (),
) -> Iterator[Window]:
    """Yield windows that cover a passage. Only the passage's own tokens can be an answer.

    Args:
        featuriser: The reader's featuriser.
        question: The question's token ids.
        text: The document's text.
        passage: The range of `text` to read.
        headings: The title and the heading path, which start every window.
    """
    document, start, end = passage
    table_header = find_table_header(text, start)
    tokens = featuriser.encode_passage(table_header + text[start:end])
    tokens = tokens.shift_offsets(start - len(table_header))
    tokens = TokenSequence(tokens.ids, tokens.starts.clip(min=start), tokens.ends.clip(min=start))
    if not (prefix := _format_headings(headings, text[start:end])):
        yield from featuriser.iter_windows(question, tokens, document)
        return
    config = featuriser.window_config
    capacity = featuriser.count_context_capacity(question, config.window)
    prefix_ids = featuriser.encode_passage(prefix).ids
    limit = min(_MAX_HEADING_TOKENS, (capacity - config.overlap) // 2)
    if (excess := len(prefix_ids) - limit) > 0:  # keep the title and the innermost heading
        prefix_ids = np.delete(prefix_ids, slice(limit // 2, limit // 2 + excess), axis=0)
    for first, last in compute_window_ranges(
        len(tokens), capacity - len(prefix_ids), config.overlap
    ):
        if (window_tokens := tokens[first:last]).visible_mask.any():
            yield featuriser.build_window(
                question, _prepend_ids(prefix_ids, window_tokens), document
            )


def _format_headings(headings: Sequence[str], passage: str) -> str:
    """Join the distinct headings, except those with which the passage starts."""
    names = [name for name in dict.fromkeys(heading.strip() for heading in headings) if name]
    if names and passage.lstrip("# ").startswith(names[-1]):
        names.pop()
    return " ".join(f"{name[:_MAX_HEADING_LENGTH].rstrip('.。:：')}." for name in names)


def _prepend_ids(ids: np.ndarray, tokens: TokenSequence) -> TokenSequence:
    """Prepend tokens with empty spans."""
    offsets = np.full(len(ids), tokens.starts[0])
    return TokenSequence(
        np.concatenate([ids, tokens.ids]),
        np.concatenate([offsets, tokens.starts]),
        np.concatenate([offsets, tokens.ends]),
    )
