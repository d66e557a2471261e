"""English question rules. The interrogative is located first, as who and when also join clauses."""

import re

from mrc_cli.languages.questions import QuestionRules

_AUXILIARY = (
    "(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|shall|may|might|must)"
)
_PREPOSITION = (
    "(?:in|on|at|by|to|for|from|with|of|during|since|until|after|before|between|around|about|"
    "under|over|through|into|near|approximately|roughly)"
)
_INTERROGATIVE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"^\W*(?:{_PREPOSITION} ){{0,2}}(?P<word>what|which|who|whom|whose|why|how)(?:\b|s\b)",
        rf"\b(?P<word>when|where)(?: exactly| else)?(?: {_AUXILIARY}(?:n['’]t)?\b|\W*$)",
        rf"^\W*(?:{_PREPOSITION} )?(?P<word>where|when) (?:in|on|at|during|to)\b",
        r"\b(?P<word>how) (?:many|much|long|old)\b",
        r", (?P<word>what|why|how)\b",
        r"\b(?P<word>what|why)\b",
        r"\b(?P<word>who|whom)\W*$",
        r"^(?!name\b).*\b(?P<word>which|who|whom|whose|how)\b",
        r"^\W*(?P<word>when|where)\b",
    )
]
_NOUNS = {
    "time": "years? centur(?:y|ies) decades? months? days? dates? time era period",
    "location": """city cities country countries town borough village province county continent
        region area place location state island street district neighbou?rhood nation territory""",
    "person": """person man woman king queen emperor president leader ruler general player actor
        actress singer musician author writer poet artist composer scientist researcher
        philosopher mathematician physicist chemist engineer architect inventor professor
        minister governor pope bishop coach quarterback director founder politician economist
        contestant judge prince princess monarch ambassador scholar historian rapper individual""",
    "amount": """percent percentage proportion fraction age population number amount size length
        height speed temperature distance score cost price ratio""",
}
# Up to two words may come before the noun, as in "which French port city".
_MODIFIER = rf"(?!(?:{_AUXILIARY}|{_PREPOSITION}|the|a|an|type|kind|\w+ed)\b)[\w.-]+ "
_WHICH = rf"^(?:what|which) (?:{_MODIFIER}){{0,2}}"
_IS_THE = r"^what(?:['’]s| is| was| are| were) (?:the|[\w ]{1,30}['’]s) (?:\w+ )?"
# The lookahead rejects the first half of a compound such as "state law".
_VERB = r"\w+ed|\w+s|won|led|made|saw|wrote|got|took|gave|became|said"
_HEAD = rf"(?=\W*$|,| (?:{_AUXILIARY}|{_PREPOSITION}|{_VERB}|the|a|that|first|also)\b)"
_RULES = QuestionRules(
    [
        ("why", r"^why|^how come\b|^what (?:reasons?|caused|causes|led to)\b"),
        ("why", rf"{_IS_THE}(?:reasons?|causes?)\b"),
        ("who", r"^who"),
        ("when", rf"^when|{_WHICH}<time>{_HEAD}|^(?:what|which) year\b|{_IS_THE}(?:date|year)\b"),
        ("where", rf"^where|{_WHICH}<location>{_HEAD}|{_IS_THE}location\b"),
        ("who", rf"{_WHICH}<person>{_HEAD}"),
        (
            "other",
            r"^how (?:many|much|long|old|far|often|big|large|tall|high|wide|deep|fast|heavy)\b",
        ),
        ("other", rf"{_WHICH}<amount>\b|{_IS_THE}<amount>(?= of\b| in\b|\W*$)"),
        ("how", r"^how|^what (?:ways?|manner|means)\b"),
        ("what", r"^what|^which"),
    ],
    _NOUNS,
)


def find_label(question: str) -> str | None:
    for pattern in _INTERROGATIVE_PATTERNS:
        if match := pattern.search(question):
            return _RULES.find_label(question[match.start("word") :])
    return "what" if re.match(r"(?:name|list|give|define)\b", question) else None
