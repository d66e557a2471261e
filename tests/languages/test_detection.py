import unicodedata

import pytest

from mrc_cli.languages.detection import detect_language, detect_text_language


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("小船停在石桥下面。", "zh"),
        ("新版本支持 Python、Rust 和 Go，发布在 GitHub 上。", "zh"),
        ("Tàu chạy lúc 7 giờ, tức bảy giờ sáng.", "vi"),
        (unicodedata.normalize("NFD", "Hội chợ sách năm nay mở ở Huế"), "vi"),
        ("The capital was moved to Khanbaliq (汗八里) by the emperor.", "en"),
        ("The train to Huế and Đà Nẵng is the slowest of the three.", "en"),
        ("Le train pour la côte est en retard et les voyageurs attendent.", "und"),
        ("電車は七時に出発します。", "und"),
        ("Toi co the mua ve tau o dau?", "vi"),
        ("Rust 教程", "zh"),
        ("La casa de mi tío y la del vecino en el pueblo.", "und"),
        ("Поезд отправляется в семь.", "und"),
    ],
)
def test_text_language_is_detected(text, lang):
    assert detect_text_language(text) == lang


def test_bracketed_translation_is_ignored():
    record = {"question": "Who is 李白?", "context": "Li Bai (李白，字太白，唐朝著名诗人) wrote."}
    assert detect_language(record) == "en"


def test_lang_field_takes_precedence_and_question_is_fallback():
    assert detect_language({"lang": "zh-TW", "context": "The boat."}) == "zh"
    assert detect_language({"lang": "Chinese"}) == "zh" and detect_language({"lang": "vn"}) == "vi"
    assert detect_language({"question": "水温是多少？", "context": "28"}) == "zh"


@pytest.mark.parametrize(
    ("context", "lang"),
    [
        ("小船停在永安桥下面，船夫姓王。", "zh"),
        ("NBA球员姓王。", "zh"),
        ("Giá vé là hai mươi nghìn.", "vi"),
        (unicodedata.normalize("NFD", "Giá vé là hai mươi nghìn."), "vi"),
        ("Contact Nguyễn Văn Đức on extension 12.", "en"),
        ("Jack Ma founded Alibaba (阿里巴巴) in 1999.", "en"),
        ("Tencent (腾讯) makes WeChat.", "en"),
        ("谢谢 means thank you.", "en"),
        ("Price: 50,000 đồng.", "en"),
        ("Lan sells bánh mì.", "en"),
        ("CTO叫李梅", "zh"),
        ("Tom 是经理", "zh"),
        ("Galaxy Tab Ultra 重量 730 克", "zh"),
        ("请运行 git status 命令", "zh"),
        ("用conda装numpy", "zh"),
        ("Poets: Li Bai 李白, Du Fu 杜甫", "en"),
        ("Kế toán: Trần Thị Mai", "vi"),
        ("KẾ TOÁN: TRẦN THỊ MAI", "vi"),
        ("Bà ta tên Lan.", "vi"),
        ("Cua hang mo cua luc tam gio sang.", "vi"),
        ("Ke toan: Tran Thi Mai", "vi"),
        ("Trần Thị Mai", "en"),
        ("Tran Thi Mai met Le Van Minh in Da Nang.", "en"),
        ("The cat sat on the mat.", "en"),
        ("I got pho to go.", "en"),
        ("Hot chai: $4", "en"),
    ],
)
def test_short_context_takes_precedence_over_english_question(context, lang):
    assert (
        detect_language({"question": "What is the name of the bridge?", "context": context}) == lang
    )
