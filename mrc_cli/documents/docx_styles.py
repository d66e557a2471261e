"""Word styles and automatic numbering."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from mrc_cli.documents.list_numbers import format_list_number
from mrc_cli.documents.office_xml import Element, find_flag, find_integer, find_value, get_attribute

_HEADING_NAME = re.compile(r"heading ?([1-9])")
_LEVEL_PLACEHOLDER = re.compile(r"%([1-9])")
_LEVEL_COUNT = 9
_MAX_INHERITANCE_DEPTH = 32
_MAX_LABEL_CHARACTERS = 100


class Style(NamedTuple):
    """The properties of a paragraph or a run. `heading_level` is 0 for the document's title."""

    name: str = ""
    heading_level: int | None = None
    list_id: str | None = None
    list_level: int | None = None
    is_hidden: bool = False

    def apply_properties(self, properties: Element) -> "Style":
        """Override this style with a `pPr` element, which may be None."""
        if properties is None:
            return self
        style = self
        if (level := find_integer(properties, "outlineLvl", -1)) >= 0:
            style = style._replace(heading_level=level + 1 if level < _LEVEL_COUNT else None)
        if (level := find_integer(properties, "numPr/ilvl", -1)) >= 0:
            style = style._replace(list_level=level)
        return style._replace(list_id=find_value(properties, "numPr/numId") or self.list_id)


class Styles:
    """The styles of a document, with inheritance resolved."""

    def __init__(self, root: Element) -> None:
        elements = () if root is None else root.iterchildren("style")
        self._elements = {get_attribute(element, "styleId"): element for element in elements}
        self.resolve_style = cache(self._resolve_style)

    def _resolve_style(self, style_id: str | None, depth: int = 0) -> Style:
        if style_id is None or depth > _MAX_INHERITANCE_DEPTH:
            return Style()
        element = self._elements.get(style_id)
        name = (find_value(element, "name") or style_id).lower()
        style = self._resolve_style(find_value(element, "basedOn"), depth + 1)._replace(name=name)
        if match := _HEADING_NAME.fullmatch(name):
            style = style._replace(heading_level=int(match[1]))
        elif name == "title" or style.heading_level == 0:
            style = style._replace(heading_level=0 if name == "title" else None)
        if (is_hidden := find_flag(element, "rPr/vanish")) is not None:
            style = style._replace(is_hidden=is_hidden)
        return style.apply_properties(None if element is None else element.find("pPr"))


class _List(NamedTuple):
    definition_id: str | None
    levels: dict[int, Element]
    start_overrides: dict[int, int]


class Numbering:
    """Computes the labels that Word displays before numbered paragraphs, in document order."""

    def __init__(self, root: Element) -> None:
        self._lists: dict[str | None, _List] = {}
        self._counters: dict[str | None, dict[int, int]] = defaultdict(dict)
        if root is None:
            return
        definitions = {
            get_attribute(e, "abstractNumId"): e for e in root.iterchildren("abstractNum")
        }
        linked_ids = {find_value(e, "styleLink"): key for key, e in definitions.items()}
        for instance in root.iterchildren("num"):
            definition_id = find_value(instance, "abstractNumId")
            if link := find_value(definitions.get(definition_id), "numStyleLink"):
                definition_id = linked_ids.get(link)
            if definition_id not in definitions:
                continue
            levels = [*definitions[definition_id].iter("lvl"), *instance.iter("lvl")]
            overrides = {
                _get_level(element): start
                for element in instance.iterchildren("lvlOverride")
                if (start := find_integer(element, "startOverride", -1)) >= 0
            }
            self._lists[get_attribute(instance, "numId")] = _List(
                definition_id, {_get_level(level): level for level in levels}, overrides
            )

    def advance_label(self, style: Style, style_id: str | None) -> str | None:
        """Count a paragraph, and return its label: '' for a bullet, None outside a list."""
        if style.list_id is None or style.list_id not in self._lists:
            return None
        definition_id, levels, start_overrides = self._lists[style.list_id]
        level = style.list_level
        if level is None:
            linked = (i for i, e in levels.items() if style_id == (find_value(e, "pStyle") or ""))
            level = next(linked, 0)
        if level not in levels:
            return ""
        # Lists of one definition share their counters. An override restarts them once.
        counters = self._counters[definition_id]
        for index in range(level + 1):
            first_number = find_integer(levels.get(index), "start", 0)
            if index in start_overrides:
                counters[index] = start_overrides.pop(index)
            elif index not in counters:
                counters[index] = first_number
            elif index == level:
                counters[index] += 1
        for index in range(level + 1, _LEVEL_COUNT):
            if level < find_integer(levels.get(index), "lvlRestart", index):
                counters.pop(index, None)
        if find_value(levels[level], "numFmt") == "bullet":
            return ""

        def format_placeholder(match: re.Match[str]) -> str:
            index = int(match[1]) - 1
            number_format = find_value(levels.get(index), ".//numFmt") or "decimal"
            is_legal = find_flag(levels[level], "isLgl")
            return format_list_number(counters.get(index, 1), "" if is_legal else number_format)

        template = (find_value(levels[level], "lvlText") or "")[:_MAX_LABEL_CHARACTERS]
        return _LEVEL_PLACEHOLDER.sub(format_placeholder, template)


def _get_level(element: Element) -> int:
    level = get_attribute(element, "ilvl") or ""
    return min(int(level), _LEVEL_COUNT - 1) if level.isdecimal() else 0
