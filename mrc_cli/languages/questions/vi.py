"""Vietnamese question rules. Phrases such as "khi nào" take precedence over "nào" alone."""

from mrc_cli.languages.questions import QuestionRules

_NOUNS = {
    "time": """khi lúc hồi năm tháng ngày giờ mùa thế_k[ỷỉ] thập_(?:k[ỷỉ]|niên) thời
        thời_(?:gian|điểm|k[ỳì]|đại) giai_đoạn""",
    "location": """nơi chỗ địa_điểm vị_trí thành_phố quốc_gia nước tỉnh bang quận huyện làng
        thị_trấn vùng miền khu_vực khu_phố châu_lục lục_địa đảo lãnh_thổ""",
    "person": """người nhân_vật vua hoàng_đế tổng_thống thủ_tướng lãnh_đạo tướng cầu_thủ diễn_viên
        ca_sĩ nhạc_sĩ nghệ_sĩ bác_sĩ tác_giả đạo_diễn giáo_sư kiến_trúc_sư giám_mục
        nhà_(?:văn|thơ|khoa_học|nghiên_cứu|\\w+_học|\\w+_\\w+_học)""",
}
_RULES = QuestionRules(
    [
        (
            "why",
            r"\b(?:(?:tại|vì|cớ) sao|(?:vì|do|bởi|tại) đâu|vì (?:cái |điều )?gì|l[ýí] do (?:gì|nào)"
            r"|nguyên nhân (?:gì|nào)|điều gì (?:đã )?(?:gây ra|dẫn đến))\b"
            r"|^sao .*\blại\b|^(?:l[ýí] do|nguyên nhân)\b.* là gì",
        ),
        # Ai Cập is Egypt, and Ai Len is Ireland.
        ("who", r"(?<!\bbất cứ )(?<!\bbất kỳ )(?<!\bkhông )\bai\b(?![ -](?:cập|len|lao)\b)"),
        (
            "when",
            r"\b(?:(?<!bất cứ )(?<!bất kỳ )<time> nào(?! đó\b)|bao giờ|mấy giờ"
            r"|(?:năm|ngày|tháng|thế k[ỷỉ]) (?:thứ )?mấy"
            r"|(?:vào|từ|^) ?(?:năm|ngày) bao nhiêu|(?:năm|ngày) bao nhiêu\W*$)",
        ),
        ("where", r"\b(?:đâu\b(?! là\b)|<location> nào\b)"),
        ("who", r"\b<person> (?:nổi tiếng |người \w+ )?nào\b"),
        ("other", r"\b(?:bao (?:nhiêu|lâu|xa|lớn)|mấy|chừng nào)\b"),
        (
            "how",
            r"\b(?:(?<!tư )(?<!lợi )(?<!ưu )thế nào(?! là\b)"
            r"|ra sao|làm sao|cách (?:thức )?(?:nào|gì))\b",
        ),
        ("what", r"\b(?:gì|nào|đâu là|kể tên|nêu tên)\b|\blà\W*$"),
    ],
    _NOUNS,
)

find_label = _RULES.find_label
