"""Complete terse questions, and find the interrogative sentence of a long one."""

import re

from mrc_cli.languages import HAN_RANGES, split_sentences

_MAX_TERSE_WORDS = 6
_MAX_TERSE_HAN_CHARACTERS = 10
# Patterns with Han ranges are slow to compile, so they are compiled on first use.
_HAN = f"[{HAN_RANGES}]"
_INTERROGATIVE = re.compile(
    r"\b(?:wh(?:at|o|om|ose|ich|en|ere|y)s?|how"
    r"|(?-i:[Aa]i)|gì|nào|đâu|sao|mấy|bao (?:nhiêu|giờ|lâu|xa))\b"
    r"|[谁誰什甚啥哪何几幾怎咋吗嗎呢么麼]|多[少久大长長高远遠重宽寬深]",
    re.IGNORECASE,
)
# Words that mark a clause: a yes/no question, an instruction or a statement to complete.
_CLAUSE_MARKERS = {
    "en": re.compile(
        r"\b(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|shall|should|must"
        r"|I|you|he|she|it|we|they|me)\b|n't|_"
        r"|^(?i:is|are|was|were|do|does|did|has|have|had|can|could|would|should)\b"
        r"|^(?:Will|Shall|Must|Might|May) (?!\d)\S+ \S"
        r"|^(?i:name|list|give|find|state|tell|show|identify) (?:an?|the|one|two|all|some)\b"
        r"|^(?i:name|list|give|find) \w+'s\b"
        r"|^(?i:describe|explain|define|please)\b|\b(?:as|by|to|from|of|in|on|at|for|with)$"
    ),
    "vi": re.compile(r"\b(?:là|không|chưa|hãy|có|được|bị|đã|của$|ở$)\b", re.IGNORECASE),
    "zh": re.compile(
        r"[是否不没沒了请請，]|^(?:[简簡描概]述|介[绍紹]|解[释釋]|列[举舉出])|[为為有在于於叫的]$"
    ),
}
_TEMPLATES = {"en": "What is the {}?", "vi": "{} là gì?", "zh": "{}是什么？"}


def complete_question(question: str, lang: str) -> str:
    """Turn a noun phrase such as `due date` into a question. Return other input unchanged.

    Args:
        question: The normalised question.
        lang: The language of the record. A question in another script is not changed.
    """
    phrase = question.rstrip(" ?？:：")
    han_count = 0 if phrase.isascii() else len(re.findall(_HAN, phrase))
    phrase_lang = "zh" if han_count else "en" if phrase.isascii() else "vi"
    if (
        phrase_lang != lang
        or len(phrase.split()) > _MAX_TERSE_WORDS
        or han_count > _MAX_TERSE_HAN_CHARACTERS
        or sum(map(str.isalpha, phrase)) < 2
        or _INTERROGATIVE.search(phrase)
        or _CLAUSE_MARKERS[lang].search(phrase)
    ):
        return question
    if lang == "en":
        phrase = re.sub(r"^[Tt]he ", "", phrase)
        phrase = re.sub(r"^[A-Z](?=[a-z]+\b(?! [A-Z]))", lambda match: match[0].lower(), phrase)
    return _TEMPLATES[lang].format(phrase)


def find_question_boundaries(question: str) -> list[int]:
    """Return the sentence boundaries of `question`, up to the end of its interrogative sentence.

    That sentence is the last with a question mark and a question word; failing that, the last
    with a question mark, with a question word, or the last of all.
    """

    def rank_sentence(span: tuple[int, int]) -> tuple[bool, bool, int]:
        sentence = question[span[0] : span[1]]
        return "?" in sentence or "？" in sentence, bool(_INTERROGATIVE.search(sentence)), span[0]

    spans = split_sentences(question, "en")
    _, end = max(spans, key=rank_sentence)
    return [*(start for start, _ in spans if start < end), end]
