"""Question type classification from the interrogative word and its head noun."""

import re
from collections.abc import Mapping
from importlib import import_module

from mrc_cli.languages import SUPPORTED_LANGUAGES, fold_text
from mrc_cli.languages.detection import detect_text_language


class QuestionRules:
    """Ordered `(label, pattern)` rules. The first match determines the question type."""

    def __init__(self, rules: list[tuple[str, str]], nouns: Mapping[str, str]) -> None:
        """Compile `rules`. In a pattern, `<name>` matches any of the words in `nouns[name]`."""

        def expand_placeholder(match: re.Match[str]) -> str:
            return f"(?:{'|'.join(nouns[match[1]].split()).replace('_', ' ')})"

        self._rules = [
            (label, re.compile(re.sub(r"<(\w+)>", expand_placeholder, pattern)))
            for label, pattern in rules
        ]

    def find_label(self, question: str) -> str | None:
        return next((label for label, pattern in self._rules if pattern.search(question)), None)


def classify_question(question: str, lang: str) -> str | None:
    """Return who, what, when, where, why, how or other, or None for an unsupported `lang`."""
    if lang not in SUPPORTED_LANGUAGES:
        return None
    question = fold_text(question)
    # The question's language may differ from its passage's, as in MLQA.
    for language in dict.fromkeys([lang, detect_text_language(question)]):
        if language in SUPPORTED_LANGUAGES:
            label: str | None = import_module(f"{__name__}.{language}").find_label(question)
            if label is not None:
                return label
    return "other"
