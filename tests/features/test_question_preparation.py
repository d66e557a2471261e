import pytest

from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig, prepare_question
from tests.toys import create_byte_tokenizer

PREAMBLE = "The weather has been poor for most of this week. " * 3


@pytest.mark.parametrize(
    ("question", "lang", "expected"),
    [
        ("Order number?", "en", "What is the order number?"),
        (" the expiry\xa0date: ", "en", "What is the expiry date?"),
        ("IBAN", "en", "What is the IBAN?"),
        ("Name of tenant", "en", "What is the name of tenant?"),
        ("订单号？", "zh", "订单号是什么？"),
        ("Số điện thoại?", "vi", "Số điện thoại là gì?"),
    ],
)
def test_terse_questions_are_completed(question, lang, expected):
    assert prepare_question(question, lang) == expected


@pytest.mark.parametrize(
    ("question", "lang"),
    [
        ("Who pays?", "en"),
        ("Is parking free?", "en"),
        ("Name a river.", "en"),
        ("The mill was sold to", "en"),
        ("谁付款？", "zh"),
        ("简述申请流程。", "zh"),
        ("Ai trả tiền?", "vi"),
        ("Wo wohnt Jan?", "und"),
        ("Will Ines attend?", "en"),
        ("Must guests register?", "en"),
        ("Name Ines's employer.", "en"),
    ],
)
def test_complete_questions_are_unchanged(question, lang):
    assert prepare_question(question, lang) == question


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (f"{PREAMBLE}Who pays?", "Who pays?"),
        (f"Who pays? {PREAMBLE}", "Who pays?"),
        (f"{PREAMBLE}Jo left. Why? {PREAMBLE}Can you help?", "Jo left. Why?"),
        (f"Who {'x' * 40} pays?", "Who xxxxxxxxxxxxxx pays?"),
    ],
)
def test_truncation_keeps_the_interrogative_sentence(question, expected):
    tokenizer = create_byte_tokenizer()
    ids, is_truncated = QuestionFeaturiser(
        tokenizer, WindowConfig(64, 4, 24, None)
    ).encode_question(question)
    assert is_truncated
    assert ids.tolist() == tokenizer.tokenize(expected).ids.tolist()
