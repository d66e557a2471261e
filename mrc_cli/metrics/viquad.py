"""Scoring for UIT-ViQuAD and ViNewsQA: SQuAD 2.0's rules, without article removal."""

import unicodedata

from mrc_cli.metrics.squad import ASCII_PUNCTUATION
from mrc_cli.metrics.squad2 import Squad2


class Viquad(Squad2):
    name = "viquad"

    def normalise(self, text: str) -> str:
        # Input methods produce both NFC and NFD. Tone marks distinguish words, so they are kept.
        text = unicodedata.normalize("NFC", text).lower()
        return " ".join(ASCII_PUNCTUATION.sub("", text).split())
