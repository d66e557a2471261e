"""The scorer of DuReader-checklist and DuReader-robust."""

import re

from mrc_cli.metrics.overlap import OverlapMetric, measure_longest_common_run

_PUNCTUATION = re.compile(r"[:_`(),|，。：？！“”；’《》·、「」（）－～『』]")
_CHARACTER_TOKENS = (
    r"=\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
)
_CHARACTER_TOKENS += r"\U0002f800-\U0002fa1f"
_TOKEN = re.compile(f"[{_CHARACTER_TOKENS}]|[^{_CHARACTER_TOKENS}]+")


class DureaderChecklist(OverlapMetric):
    name = "dureader-checklist"

    def normalise(self, text: str) -> str:
        return _PUNCTUATION.sub("", text.lower())

    def tokens(self, normalised: str) -> list[str]:
        return _TOKEN.findall(normalised)

    def overlap(self, first: list[str], second: list[str]) -> int:
        return measure_longest_common_run(first, second)
