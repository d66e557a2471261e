"""Language detection from scripts and frequent words."""

import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse

from mrc_cli.languages.syllables import is_vietnamese
from mrc_cli.records import Record, get_texts

UNDETERMINED_LANGUAGE = "und"  # the BCP 47 tag for a language that is not known

_LANGUAGE_ALIASES = {
    **dict.fromkeys(["english", "eng"], "en"),
    **dict.fromkeys(["chinese", "zho", "cmn", "cn", "中文"], "zh"),
    **dict.fromkeys(["vietnamese", "vie", "vn"], "vi"),
}
_SAMPLE_CHARACTERS = 1000
_HAN_CHARACTERS_PER_NAME = 3
# Large character classes are slow to compile, so these patterns are compiled on first use.
_HAN = r"[\u3400-\u9fff\uf900-\ufaff]"
_KANA_OR_HANGUL = r"[\u3041-\u30fa\uac00-\ud7af]"
_WORD = r"[^\W\d_\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff]+"
_BRACKETED = r"[(（\[][^()（）\[\]]*[)）\]]"
# Han characters that translate a name in Latin letters: in brackets, or directly after the name.
_GLOSS = rf"{_BRACKETED}|[A-Z][a-z]+[:,]? (?:(?![是的在了有为]){_HAN}){{1,4}}(?!{_HAN})"
_LATIN = re.compile(r"[a-z\u00df-\u024f\u1e00-\u1eff]")
_VIETNAMESE_LETTER = re.compile(r"[đơưĩũ\u1ea0-\u1ef9]")
_ENGLISH_WORDS = frozenset(
    re.findall(r"\w+", "the of and to is was are were that with for from by it at which what who")
)
_VIETNAMESE_WORDS = frozenset(re.findall(r"\w+", "là và có không các trong này khi gì nào năm"))
# The most frequent words of other Latin-script languages.
_FOREIGN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "le la les des est et une dans du el los las del que y en por una der und ist das den "
        "ein eine mit von il di che della het een van em uma não yang dan dari och är się bir ve",
    )
)


def detect_language(record: Record) -> str:
    """Return the record's `lang` (`zh-TW` becomes `zh`), or detect it from text and question."""
    if record.get("lang"):
        code = re.split("[-_]", str(record["lang"]).strip().lower())[0]
        return _LANGUAGE_ALIASES.get(code, code)
    text = " ".join(text[:_SAMPLE_CHARACTERS] for text in get_texts(record)[:3])
    # A short text may contain only names and numbers, so the question is added as evidence.
    if len(text) < 200 and not _is_mostly_chinese_or_vietnamese(text):
        text = f"{_remove_bracketed_han(text)} {record.get('question', '')}"
    return detect_text_language(text[:_SAMPLE_CHARACTERS])


def _is_mostly_chinese_or_vietnamese(text: str) -> bool:
    """Return whether most words are Chinese or Vietnamese, beyond a name or a loanword."""
    text = unicodedata.normalize("NFC", text)
    words = re.findall(_WORD, text)
    if is_vietnamese(words) or _is_mixed_script_chinese(text):
        return detect_text_language(text) in ("zh", "vi")
    if text.isascii():
        return False
    accented_count = sum(word.islower() and not word.isascii() for word in words)
    chinese_count = len(re.findall(_HAN, text)) / _HAN_CHARACTERS_PER_NAME
    is_majority = accented_count + chinese_count > sum(map(str.isascii, words))
    return is_majority and detect_text_language(text) in ("zh", "vi")


def _is_mixed_script_chinese(text: str) -> bool:
    """Return whether the text is Chinese, and its Latin words only names and technical terms."""
    if text.isascii() or not re.search(_HAN, text) or re.search(_KANA_OR_HANGUL, text):
        return False
    text = re.sub(_GLOSS, " ", text)
    # A word adjacent to a Han character is embedded in a Chinese sentence.
    words = re.findall(_WORD, re.sub(rf"(?<={_HAN})[a-z]+|[a-z]+(?={_HAN})", " ", text))
    if not _ENGLISH_WORDS.isdisjoint(words):
        return False
    han_count = len(re.findall(_HAN, text))
    return han_count > max(2 * sum(map(str.islower, words)), len(words) / 4)


def _remove_bracketed_han(text: str) -> str:
    """Remove Han characters from a sentence in Latin letters that has them only in brackets."""
    if text.isascii() or not re.search(_BRACKETED, text):
        return text
    remainder = re.sub(_BRACKETED, " ", text)
    is_latin = not re.search(_HAN, remainder) and re.search(r"\b[a-z]{2}", remainder)
    return re.sub(_HAN, "", text) if is_latin else text


def detect_shared_language(question: str, passages: list[str]) -> str:
    """Return the question's language if any passage shares it, else the first passage's."""
    passage_langs = (detect_language({"question": question, "context": text}) for text in passages)
    first_lang = next(passage_langs)
    question_lang = detect_text_language(question[:_SAMPLE_CHARACTERS])
    is_shared = question_lang == first_lang or question_lang in passage_langs
    return question_lang if is_shared else first_lang


@lru_cache(maxsize=64)
def detect_text_language(text: str) -> str:
    """Return `zh`, `vi`, `en` or `und`. A few quoted names do not change the result."""
    cased_text = _remove_bracketed_han(unicodedata.normalize("NFC", text))
    text = cased_text.lower()
    words = re.findall(_WORD, text)
    is_ascii = text.isascii()
    han_count = 0 if is_ascii else len(re.findall(_HAN, text))
    kana_or_hangul_count = 0 if is_ascii else len(re.findall(_KANA_OR_HANGUL, text))
    english_count = sum(map(_ENGLISH_WORDS.__contains__, words))
    non_ascii_words = list(filterfalse(str.isascii, words))
    vietnamese_count = sum(map(_VIETNAMESE_WORDS.__contains__, words)) + sum(
        word not in _VIETNAMESE_WORDS and bool(_VIETNAMESE_LETTER.search(word))
        for word in non_ascii_words
    )
    if han_count + kana_or_hangul_count > max(
        len(words) / 2, 4 * english_count, 2 * vietnamese_count
    ):
        return "zh" if han_count > 1.5 * kana_or_hangul_count else UNDETERMINED_LANGUAGE
    if vietnamese_count > max(len(words) / 10, 1.5 * english_count):
        return "vi"
    if han_count and _is_mixed_script_chinese(cased_text):
        return "zh"
    # "the" and "to" are also Vietnamese syllables without their diacritics.
    if english_count <= 1 + len(words) / 8 and is_vietnamese(re.findall(_WORD, cased_text)):
        return "vi"
    latin_count = len(words) - sum(not _LATIN.match(word) for word in non_ascii_words)
    foreign_count = sum(map(_FOREIGN_WORDS.__contains__, words))
    is_foreign = latin_count < len(words) / 2 or foreign_count > 2 * english_count + 1
    return UNDETERMINED_LANGUAGE if is_foreign else "en"
