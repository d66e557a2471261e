"""Mark tables of contents and indexes."""

import re
from itertools import pairwise

from mrc_cli.documents.pdf.geometry import Line, Page

_TITLE = re.compile(
    r"(?i)(?:table of )?contents|list of (?:tables|figures)|(?:[\w.]+ ){0,4}index"
    r"|目 ?[录錄次]|索 ?引|mục lục|chỉ mục"
)
_PAGE_NUMBER = re.compile(r"(?<=[ .…·])(\d{1,4}|[ivx]{1,5})$")
_LEADER = re.compile(r"(?:[.·] ?){4}|……")
_MIN_ENTRIES = 3
_MIN_UNTITLED_ENTRIES = 5
_MAX_LINES_BETWEEN_ENTRIES = 4


def mark_contents(pages: list[Page]) -> None:
    """Set `is_contents` on runs of lines that end in page numbers.

    A price list has the same form. A run therefore needs a title such as "Contents", or dot
    leaders and ascending numbers, and most of its numbers must be pages of the document.
    """
    is_continued = False
    for page in pages:
        lines = [box for box in page.boxes if isinstance(box, Line)]
        runs: list[dict[int, int]] = []  # page number by line index
        previous_index = 0
        for index, line in enumerate(lines):
            if match := _PAGE_NUMBER.search(line.text[-6:]):
                if not runs or index - previous_index > _MAX_LINES_BETWEEN_ENTRIES + 1:
                    runs.append({})
                runs[-1][index] = int(match[1]) if match[1].isdigit() else 0
                previous_index = index
        was_continued, is_continued = is_continued, False
        for run in runs:
            start, end, numbers = min(run), max(run) + 1, list(run.values())
            preceding_lines = lines[max(0, start - _MAX_LINES_BETWEEN_ENTRIES - 1) : start]
            has_title = any(_TITLE.fullmatch(line.text) for line in preceding_lines)
            has_title |= was_continued and start <= _MAX_LINES_BETWEEN_ENTRIES
            leader_count = sum(bool(_LEADER.search(lines[index].text)) for index in run)
            is_ascending = all(first <= second for first, second in pairwise(numbers))
            # Printed page numbers may exceed the page count of a reflowed document.
            valid_count = sum(number <= 2 * len(pages) for number in numbers)
            if (
                len(run) >= max(_MIN_ENTRIES, (end - start) / 3)
                and 2 * valid_count > len(run)
                and (has_title or (leader_count >= _MIN_UNTITLED_ENTRIES and is_ascending))
            ):
                for line in lines[start:end]:
                    line.is_contents = True
                is_continued = was_continued = end + _MAX_LINES_BETWEEN_ENTRIES >= len(lines)
