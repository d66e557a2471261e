import unicodedata

import pytest

from mrc_cli.languages.questions import classify_question

QUESTIONS = {
    "zh": {
        "who": ["这座桥是谁修的？", "哪位工匠修了桥？", "這座橋是誰修的？"],
        "what": ["茶厂把新茶称为什么？", "哪种茶最贵？", "它以什么为食？"],
        "when": ["茶厂哪年开业？", "船什么时候开？", "船何时开？", "茶廠在哪一年開業？"],
        "where": ["小船停在哪里？", "哪里可以买票？", "茶厂在哪个城市？", "船停在什么地方？"],
        "why": ["小船为什么停下？", "停航的原因是什么？", "船為何停下？", "为什么人们喜欢茶？"],
        "how": ["新茶是怎么做的？", "如何到达码头？"],
        "other": ["船上有多少人？", "桥有多长？", "船开了吗？"],
    },
    "vi": {
        "who": ["Ai xây cây cầu?", "Cây cầu do ai xây?", "Bác sĩ nào trực đêm?"],
        "what": ["Loại trà nào đắt nhất?", "Ai Cập xuất khẩu gì?", "Đâu là món ngon nhất?"],
        "when": ["Tàu chạy khi nào?", "Khi nào tàu chạy?", "Tàu chạy lúc mấy giờ?"],
        "where": ["Hội chợ mở ở đâu?", "Ở đâu có bán vé?", "Hội chợ mở ở thành phố nào?"],
        "why": ["Tại sao tàu dừng?", "Tàu dừng vì lý do gì?", "Do đâu mà tàu dừng?"],
        "how": ["Trà được pha như thế nào?", "Đến bến bằng cách nào?"],
        "other": ["Vé giá bao nhiêu?", "Tàu chạy bao lâu?", "Tàu đã chạy chưa?"],
    },
    "en": {
        "who": ["Who built the bridge?", "The bridge was built by whom?", "Which king opened it?"],
        "what": ["When the tide turns, what does the ferry do?", "Which state law applies?"],
        "when": ["When did the man who built it die?", "In what year did it open?"],
        "where": ["Where is the ferry?", "Which port city has a ferry?"],
        "why": ["Why did it stop?", "For what reason did it stop?"],
        "how": ["How is the tea made?"],
        "other": ["The ferry holds how many cars?", "What percentage sank?", "Did it sink?"],
    },
}


@pytest.mark.parametrize(
    ("lang", "label", "question"),
    [
        (lang, label, question)
        for lang, by_label in QUESTIONS.items()
        for label, questions in by_label.items()
        for question in questions
    ],
)
def test_interrogatives_match_at_any_position_longest_first(lang, label, question):
    assert classify_question(question, lang) == label
    assert classify_question(unicodedata.normalize("NFD", question.upper()), lang) == label


def test_question_language_may_differ_from_passage_language():
    assert classify_question("Where is the book fair?", "vi") == "where"


def test_unsupported_language_returns_none():
    assert classify_question("Où est le bateau ?", "fr") is None
