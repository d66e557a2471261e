"""A pre-trained encoder with a span head (Devlin et al. 2019)."""

from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Batch
from mrc_cli.settings import Settings


class Bert(PointerNetwork):
    def __init__(self, encoder: PretrainedEncoder, settings: Settings) -> None:
        super().__init__()
        self.encoder = encoder

    def point(self, batch: Batch) -> Pointers:
        _, start, end = self.encoder(batch)
        return Pointers.of_window(start, end, batch)
