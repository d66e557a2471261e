"""Linear text for Office equations and for superscripts."""

import re
from collections.abc import Callable

from mrc_cli.documents.office_xml import Element, find_value

EQUATION_TAGS = frozenset({"f", "sSup", "sSub", "sSubSup", "rad", "d", "nary", "func"})
_EXPONENT = re.compile(r"[-+−]?\d+")


def format_superscript(preceding_text: str, text: str) -> str:
    """Mark a numeric superscript after a digit with `^`, so that 10³ does not become 103."""
    return f"^{text}" if preceding_text[-1:].isdigit() and _EXPONENT.fullmatch(text) else text


def format_equation(element: Element, extract_text: Callable[[Element], str]) -> str:
    """Format an element with a tag in `EQUATION_TAGS`, such as a fraction as `(a+b)/2`."""

    def format_operand(tag: str, prefix: str = "") -> str:
        text = "".join(map(extract_text, element.iterchildren(tag)))
        return text and prefix + (text if text.replace(".", "").isalnum() else f"({text})")

    def get_symbol(path: str, default: str) -> str:
        return default if (symbol := find_value(element, path)) is None else symbol

    if element.tag == "f":
        return format_operand("num") + format_operand("den", "/")
    if element.tag == "rad":
        return format_operand("deg") + format_operand("e", "√")
    if element.tag == "func":
        return format_operand("fName") + format_operand("e", " ")
    operands = [extract_text(operand) for operand in element.iterchildren("e")]
    if element.tag == "d":
        text = get_symbol("dPr/sepChr", "|").join(operands)
        return get_symbol("dPr/begChr", "(") + text + get_symbol("dPr/endChr", ")")
    scripts = format_operand("sub", "_") + format_operand("sup", "^")
    if element.tag == "nary":
        return f"{get_symbol('naryPr/chr', '∫')}{scripts} {''.join(operands)}"
    return "".join(operands) + scripts
