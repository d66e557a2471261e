"""The most frequent content words (the ViNewsQA paper's section 4.2)."""

import re
from collections import Counter
from heapq import nsmallest

from mrc_cli.analysis.corpus.corpus import Corpus, Options, SectionRows, collect_texts
from mrc_cli.languages import CHINESE_DIGIT, load_stop_words

_NUMBER = re.compile(rf"[\d\W]+(?:st|nd|rd|th|s)?|第?{CHINESE_DIGIT}+[个個]?")


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    for lang in dict.fromkeys(entry.lang for entry in corpus.entries):
        entries = [entry for entry in corpus.entries if entry.lang == lang]
        counts_by_part: dict[str, Counter[str]] = {}
        for part in ("context", "question", "answer"):
            segmentations = map(corpus.segment_text, collect_texts(entries, part))
            counts_by_part[part] = Counter(word for words, _ in segmentations for word in words)
        counts_by_part["all"] = sum(counts_by_part.values(), Counter())
        excluded_words = load_stop_words(lang) | set(
            filter(_NUMBER.fullmatch, counts_by_part["all"])
        )
        for part, word_counts in counts_by_part.items():
            ranked = (
                (-count, word) for word, count in word_counts.items() if word not in excluded_words
            )
            for rank, (_, word) in enumerate(nsmallest(options.top, ranked), 1):
                keys = {"lang": lang, "part": part, "rank": rank}
                yield "words", {**keys, "word": word, "count": word_counts[word]}
