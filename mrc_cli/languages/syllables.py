"""Vietnamese detection by syllable structure, with or without diacritics."""

import re
import unicodedata
from functools import lru_cache

_SYLLABLE = re.compile(
    r"(?:[bdhlmnrstvx]|[cgknpt]h|ngh?|[cg](?![ey])|gi|k(?=[eiy])|qu|tr)?"
    r"(?:(?:[aeiou]|o[ae]|u[aoy]|[iy]e|uye)[mnpt]|(?:[aou]|[ou]a|uo|ie)(?:c|ng)"
    r"|(?:[aei]|oa|u[ey])[cn]h|[aeiouy]|a[iouy]|e[ou]|i[au]|o[aei]|u[aeiouy]"
    r"|uo[iu]|[iy]eu|oa[iy]|uay|uy[au])"
)
_DIACRITIC = re.compile(r"[\u0300-\u0303\u0306\u0309\u031b\u0323]")
# Valid syllables that are also common words in English or other languages: evidence for neither.
_HOMOGRAPHS = frozenset(
    re.findall(
        r"\w+",
        "a am an at ban bang bat bay be bet bin bit boat bun bus but buy by can cap cat chat chin "
        "chip chop coach coat cop cup cut dam day de di die diet dim dip do don dot du due dug duo "
        "e em en et gang gap gay get go goat got gum gun gut guy ham hang hat hay he hen hi him "
        "hip hit hop hot hum hung hut i in it kit la lap lay le let lip lit loan long lot lung man "
        "map mat may me men met mom my nap net no non not nun nut o oat on quiet quit quo ran rang "
        "rap rat ray re rich rim rip rot rum run sang sat say se set sin sip sit so soap son song "
        "sue sum sun sung tan tap tech ten than that the them then thin tin tip to toe ton top "
        "tram trap tray trim trip true un up van vat vet via von y yet",
    )
)
_ENGLISH_FUNCTION_WORDS = frozenset(["a", "the", "to", "in", "on", "at", "by", "it", "that", "he"])
_MAX_NAME_SYLLABLES = 4


def is_vietnamese(words: list[str]) -> bool:
    """Return whether Vietnamese syllables outweigh the other words.

    Args:
        words: NFC words in their original case. Capitalised words after the first are treated as
            names, which are evidence for no language.
    """
    syllable_count = sum(map(_is_syllable, words))
    if 2 * syllable_count <= len(words):
        return False
    common_words = [word for word in words if word.islower()]
    if not common_words and len(words) > _MAX_NAME_SYLLABLES:  # upper case or title case
        if syllable_count < len(words):
            return False
        common_words = [word.lower() for word in words]
    evidence = [word for word in common_words if _is_syllable(word) and word not in _HOMOGRAPHS]
    if all(map(str.isascii, evidence)) and (
        all(len(word) <= 2 for word in evidence)
        or (len(evidence) == 1 and len(words) < _MAX_NAME_SYLLABLES)
    ):
        return False  # abbreviations, or a single loanword as in "Hot chai"
    foreign_count = sum(not _is_syllable(word) for word in common_words)
    foreign_count += words[0].istitle() and not _is_syllable(words[0])
    english_count = sum(word in _ENGLISH_FUNCTION_WORDS for word in common_words)
    english_count += words[0] in ("The", "A", "I", "It", "He")
    return len(evidence) > 2 * foreign_count + english_count


@lru_cache(maxsize=2**14)
def _is_syllable(word: str) -> bool:
    decomposed = unicodedata.normalize("NFD", word.lower().replace("đ", "d"))
    return bool(_SYLLABLE.fullmatch(_DIACRITIC.sub("", decomposed)))
