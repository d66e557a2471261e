"""Formatting of the automatic numbers of lists and headings."""

from string import ascii_lowercase

_ROMAN_NUMERALS = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_HAN_DIGITS = "零一二三四五六七八九"
_HAN_FORMATS = ("chineseCounting", "taiwaneseCounting", "japaneseCounting")
_SYMBOLS = {
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
}
_MAX_FORMATTED_NUMBER = 999


def format_list_number(number: int, number_format: str) -> str:
    """Format `number` in one of Word's `numFmt` styles. An unknown style gives decimal digits."""
    if number_format == "none":
        return ""
    if not 0 < number <= _MAX_FORMATTED_NUMBER:
        return str(number)
    if number_format.startswith("upper"):
        return format_list_number(number, number_format.replace("upper", "lower")).upper()
    if number_format == "lowerLetter":
        repeat_count, index = divmod(number - 1, len(ascii_lowercase))
        return ascii_lowercase[index] * (repeat_count + 1)
    if number_format == "lowerRoman":
        return _format_roman(number)
    if number_format.startswith(_HAN_FORMATS):
        return _format_han(number)
    if number <= len(symbols := _SYMBOLS.get(number_format.removesuffix("Chinese"), "")):
        return symbols[number - 1]
    return f"{number:02}" if number_format == "decimalZero" else str(number)


def _format_roman(number: int) -> str:
    text = ""
    for value, numeral in _ROMAN_NUMERALS:
        count, number = divmod(number, value)
        text += numeral * count
    return text


def _format_han(number: int) -> str:
    digits = [_HAN_DIGITS[int(digit)] for digit in f"{number:03}"]
    units = zip(digits, ("百", "十", ""), strict=True)
    text = "".join(digit if digit == "零" else digit + unit for digit, unit in units).strip("零")
    return text.removeprefix("一") if 10 <= number < 20 else text
