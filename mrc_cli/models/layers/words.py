"""Word embeddings, and the input layer of the word-level readers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from mrc_cli.models.network import Batch

MATCH_FLAG_COUNT = 3  # exact, case-folded and stemmed; the next column is the term frequency
_MATCH_FLAG_SCALE = 4.0


class WordVectors(nn.Module):
    """An embedding table. A word's vector is the mean of its rows; row 0 is zero padding.

    Attributes:
        width: The embedding width.
    """

    def __init__(self, table: Tensor, trainable: bool) -> None:
        super().__init__()
        self.table = nn.Parameter(table, requires_grad=trainable)
        self.width = table.size(1)

    def forward(self, rows: Tensor) -> Tensor:
        count = (rows > 0).sum(-1, keepdim=True).clamp(min=1)
        return embedding(rows, self.table, padding_idx=0).sum(-2) / count  # (batch, words, width)


class WordInput(nn.Module):
    """The input layer of a word-level reader: word vectors and optional exact-match flags.

    Args:
        vectors: The embedding table that is passed to the network.
        matches: Whether to append flags for a question word's occurrence in the context, and a
            context word's occurrence in the question.
        dropout: The dropout rate of the word vectors.

    Attributes:
        width: The output width.
    """

    def __init__(self, vectors: WordVectors, matches: bool, dropout: float) -> None:
        super().__init__()
        self.vectors, self.dropout = vectors, nn.Dropout(dropout)
        self.matches = MATCH_FLAG_COUNT if matches else 0
        self.width = vectors.width + self.matches

    def forward(self, batch: Batch) -> Tensor:
        """Embed every word of each window, shape `(batch, words, width)`."""
        embedded: Tensor = self.dropout(self.vectors(batch["rows"]))
        if not self.matches:
            return embedded
        # Unscaled, three flags would be dominated by the many embedding dimensions.
        return torch.cat(
            [embedded, _MATCH_FLAG_SCALE * batch["matches"][..., :MATCH_FLAG_COUNT]], -1
        )
