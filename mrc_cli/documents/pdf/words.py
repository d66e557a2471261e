"""Extract the positioned words of a page from PDFium."""

import ctypes
import math
import unicodedata
from collections import Counter
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium
import regex

from mrc_cli.documents.pdf.geometry import HAN, TextBox

# PDFium replaces a hyphen at a line end, and the line break, with U+0002 or U+FFFE.
_WORD = regex.compile(rf"(?V1)[{HAN}--\s]|[^\s\x02\ufffe{HAN}]+[\x02\ufffe]?|[\x02\ufffe]")
_REPLACEMENTS = {
    **dict.fromkeys([*range(32), 0x200B, 0xFEFF], ""),
    **dict.fromkeys([0x02, 0xAD, 0x2010, 0x2011, 0xFFFE], "-"),
    **dict.fromkeys([0xF0A7, 0xF0B7], "•"),  # Word's bullets, in the Symbol and Wingdings fonts
    # Latin ligatures, and the Kangxi radicals that some fonts map Chinese characters to.
    **{
        code: unicodedata.normalize("NFKC", chr(code))
        for code in (*range(0xFB00, 0xFB07), *range(0x2F00, 0x2FD6))
    },
}
_UNMAPPED_CHARACTER = regex.compile(r"[\x00\x01\x03-\x08\x0e-\x1f\p{Co}\ufffd]")
_BOLD_FONT_NAME = regex.compile(rb"(?i)bold|black|heavy|demi|cmbx|-medi\b")
_TYPED_RULE = regex.compile(r"[-=_]{5,}")  # an underline or a blank to fill in
_SAMPLE_SIZE = 25
_MIN_FONT_SIZE = 2


class TextLayer:
    """The characters of a page.

    Attributes:
        transform: Maps PDF coordinates to those of `geometry`, so that most text is upright.
        height: The height of the page after `transform`.
    """

    def __init__(self, page: Any) -> None:
        self._text_page = page.get_textpage()
        self._handle = self._text_page.raw
        self._matrix = pdfium.FS_MATRIX()
        # Unlike `get_text_range`, this has exactly one code point for each character index.
        codes = (
            pdfium.FPDFText_GetUnicode(self._handle, index)
            for index in range(self._text_page.count_chars())
        )
        self._text = "".join([chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes])
        self._matches = list(_WORD.finditer(self._text))
        sample = self._matches[:: len(self._matches) // _SAMPLE_SIZE + 1]
        angles = Counter(self._read_angle(match.start()) for match in sample)
        self._angle = max(angles, key=angles.__getitem__, default=0)
        rotation = pypdfium2.PdfMatrix().rotate(self._angle).scale(1, -1)

        left, top, _, bottom = rotation.on_rect(*page.get_bbox())
        self.transform, self.height = rotation.translate(-left, -top), bottom - top

    def is_undecodable(self) -> bool:
        """Return whether most characters are in fonts with no mapping to Unicode."""
        unmapped_count = len(_UNMAPPED_CHARACTER.findall(self._text))
        return 2 * unmapped_count > len("".join(self._text.split()))

    def extract_words(self) -> tuple[list[TextBox], str]:
        """Return the upright words in drawing order, and the text at other angles."""
        words: list[TextBox] = []
        rotated_chunks = []
        x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium.FS_RECTF()
        font_name = ctypes.create_string_buffer(256)
        for match in self._matches:
            start, end = match.span()
            if not (text := _clean_text(match[0])) or _TYPED_RULE.fullmatch(text):
                continue
            separator = self._text[start - 1 : start]
            if abs((self._read_angle(start) - self._angle + 180) % 360 - 180) > 10:
                rotated_chunks.append(f" {text}" if separator.isspace() else text)
                continue
            scale = math.hypot(self._matrix.c, self._matrix.d)
            size = abs(pdfium.FPDFText_GetFontSize(self._handle, start)) * scale
            pdfium.FPDFText_GetCharOrigin(self._handle, start, x, y)
            pdfium.FPDFText_GetLooseCharBox(self._handle, end - 1, box)
            pdfium.FPDFText_GetFontInfo(self._handle, start, font_name, len(font_name), None)
            left, baseline = self.transform.on_point(x.value, y.value)
            first_x, first_y = self.transform.on_point(box.left, box.top)
            second_x, second_y = self.transform.on_point(box.right, box.bottom)
            if size < _MIN_FONT_SIZE:  # a Type 3 font has its own scale
                size = max(abs(first_y - second_y), _MIN_FONT_SIZE)
            words.append(
                TextBox(
                    text,
                    left,
                    baseline - 0.8 * size,
                    max(left, first_x, second_x),
                    baseline + 0.2 * size,
                    round(size, 1),
                    is_bold=bool(_BOLD_FONT_NAME.search(font_name.value)),
                    stream_index=start,
                    has_leading_space=separator in (" ", "\xa0"),
                )
            )
        return words, "".join(rotated_chunks).strip()

    def _read_angle(self, index: int) -> int:
        """Return the anticlockwise angle of a character in degrees, and load its matrix."""
        pdfium.FPDFText_GetMatrix(self._handle, index, self._matrix)
        return round(math.degrees(math.atan2(self._matrix.b, self._matrix.a)))


def _clean_text(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.translate(_REPLACEMENTS)
