"""The CMRC 2018 scorer (Cui et al. 2019)."""

import re

from mrc_cli.metrics.overlap import OverlapMetric, measure_longest_common_run

_PUNCTUATION = re.compile(r"[-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』]")
_HAN_OR_RUN = re.compile(r"[\u4e00-\u9fa5]|[^\u4e00-\u9fa5]+")
# Importing NLTK takes longer than scoring most files. It is needed only for these patterns;
# on other text it splits only at punctuation.
_NEEDS_NLTK = re.compile(
    r"""["'«»‘„\u2012-\u2015]|\.\.|,,|\.[])}>\s]*+$|cannot|gimme|gonna|gotta|lemme|wanna""",
    re.IGNORECASE,
)
_WORD_OR_PUNCTUATION = re.compile(r"(?:[^][(){}<>;@#$%&?!,\s]|,\d)+|\S")


def _tokenize_run(run: str) -> list[str]:
    if len(run) == 1 and run.isalnum():
        return [run]
    if not _NEEDS_NLTK.search(run):
        return _WORD_OR_PUNCTUATION.findall(run)
    from nltk.tokenize import word_tokenize

    return list(word_tokenize(run, preserve_line=True))


class Cmrc(OverlapMetric):
    name = "cmrc"

    def normalise(self, text: str) -> str:
        return _PUNCTUATION.sub("", text.lower().strip())

    def tokens(self, normalised: str) -> list[str]:
        return [word for run in _HAN_OR_RUN.findall(normalised) for word in _tokenize_run(run)]

    def overlap(self, first: list[str], second: list[str]) -> int:
        return measure_longest_common_run(first, second)
