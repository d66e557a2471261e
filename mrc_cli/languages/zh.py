"""Chinese word segmentation and part-of-speech tagging with jieba."""

import marshal
import warnings
from functools import cache
from typing import Any

import regex

from mrc_cli.cache import get_cache_directory, get_or_build_entry
from mrc_cli.files import WriteError
from mrc_cli.languages import OffsetRange, is_word, regex_segmenter

# jieba splits at every accented or full-width letter and digit, and before a combining mark.
_NON_BOUNDARY = regex.compile(r"(?<=[\p{LC}\p{M}])\p{LC}|(?<=\d)\d|(?<=\S)\p{M}")
_MARSHAL_VERSION = 4  # the cache may be shared with another version of Python
_NON_NAME_TAGS = ("v", "d", "p", "c", "zg")
_PARTS_OF_SPEECH = {
    **dict.fromkeys(["nr", "nrt", "nrfg"], "person"),
    **dict.fromkeys(["nt", "nz", "eng", "j"], "name"),
    **dict.fromkeys(["vn", "an", "s", "t", "l", "k"], "noun"),
    **dict.fromkeys(["a", "b", "z", "i"], "adjective"),
    "ns": "place",
    "n": "noun",
    "r": "pronoun",
    "v": "verb",
    "d": "adverb",
    "p": "preposition",
    "c": "conjunction",
    "m": "number",
    "q": "number",
    "uj": "linker",
}


@cache
def _load_segmenter() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # jieba has invalid escapes and imports pkg_resources
        import jieba

    segmenter = jieba.Tokenizer()

    # jieba's built-in cache is in a shared directory, has no checksum, and uses unbuffered reads.
    def serialise_frequencies() -> bytes:
        return marshal.dumps(segmenter.gen_pfdict(segmenter.get_dict_file()), _MARSHAL_VERSION)

    entry = get_cache_directory("jieba") / f"dictionary-{jieba.__version__}"
    try:
        path = get_or_build_entry(entry, lambda target: target.write_bytes(serialise_frequencies()))
        payload = path.read_bytes()
    except WriteError:  # the cache is only an optimisation
        payload = serialise_frequencies()
    segmenter.FREQ, segmenter.total = marshal.loads(payload)
    segmenter.initialized = True
    return segmenter


@cache
def load_tagger() -> Any:
    """Load jieba's part-of-speech tagger."""
    segmenter = _load_segmenter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from jieba import posseg

    # The import loaded the dictionary's tags. Skip the constructor, which would load them again.
    pos_tokenizer = posseg.POSTokenizer.__new__(posseg.POSTokenizer)
    pos_tokenizer.tokenizer, pos_tokenizer.word_tag_tab = segmenter, posseg.dt.word_tag_tab
    return pos_tokenizer


def segment_words(text: str) -> list[OffsetRange]:
    non_boundaries = {match.start() for match in _NON_BOUNDARY.finditer(text)}
    spans: list[OffsetRange] = []
    for start, chunk in regex_segmenter.iter_chunks(text):
        for word in _load_segmenter().cut(chunk):
            end = start + len(word)
            if start in non_boundaries and spans and spans[-1][1] == start:
                spans[-1] = (spans[-1][0], end)
            elif not word.isspace():
                spans.append((start, end))
            start = end
    return spans


def tag_text(text: str) -> list[tuple[str, str]]:
    """Segment a short text into `(word, part_of_speech)` pairs."""
    return [(word, _map_tag(tag)) for word, tag in load_tagger().cut(text) if not word.isspace()]


def tag_words(words: list[str]) -> list[str]:
    """Tag by dictionary lookup. Unknown words are tagged as names, because jieba's HMM is slow."""
    tags = load_tagger().word_tag_tab
    return [
        _map_tag(tags.get(word) or ("m" if word[0].isdigit() else "nz" if is_word(word) else "x"))
        for word in words
    ]


def may_contain_verb(word: str) -> bool:
    """Return whether `word` is unknown to jieba and starts or ends with a non-name tag."""
    tags = load_tagger().word_tag_tab
    return word not in tags and any(tags.get(end) in _NON_NAME_TAGS for end in (word[0], word[-1]))


def is_time_word(word: str) -> bool:
    """Return whether `word` is a time expression: a noun that is rarely a subject."""
    return bool(load_tagger().word_tag_tab.get(word) == "t")


def _map_tag(tag: str) -> str:
    return _PARTS_OF_SPEECH.get(tag) or _PARTS_OF_SPEECH.get(tag[0], "other")
