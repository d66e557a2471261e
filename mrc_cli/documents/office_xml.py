"""The XML parts of a Word or PowerPoint file.

Tags and attributes are matched by local name, so the strict and transitional schemas read alike.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from mrc_cli import limits
from mrc_cli.errors import MrcError

Element = Any  # lxml has no type annotations


class Relationship(NamedTuple):
    """A reference to another part. `type` is the last segment of its URI, such as `header`."""

    type: str
    part_name: str


class Package:
    """Parses the parts of an archive, up to `limits.MAX_MARKUP_BYTES` in all."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {entry.filename.lower(): entry for entry in archive.infolist()}
        self._byte_count = 0

    def __contains__(self, part_name: str) -> bool:
        return part_name.lower() in self._entries

    def parse_part(self, part_name: str) -> Element:
        """Parse a part, without loading a DTD or resolving an entity."""
        if part_name not in self:
            raise MrcError(f"damaged: the archive has no part {part_name!r}")
        entry = self._entries[part_name.lower()]
        self._byte_count += entry.file_size
        if self._byte_count > limits.MAX_MARKUP_BYTES:
            raise MrcError(f"unpacked, the file is {limits.MARKUP_TOO_LARGE}")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        with self._archive.open(entry) as stream:
            tree = etree.parse(stream, parser)
        if tree.docinfo.doctype:
            raise MrcError(f"damaged: part {part_name!r} has a DTD, which Office files never have")
        for element in tree.iter():
            element.tag = element.tag.rpartition("}")[2]
        # Alternative content is stored twice: once for current programs and once for older ones.
        for element in list(tree.iter("AlternateContent")):
            del element[1:]
        return tree.getroot()

    def read_relationships(self, part_name: str) -> dict[str, Relationship]:
        """Read a part's references inside the archive, by ID. Those of the package are at ''."""
        directory, name = posixpath.split(part_name)
        relationships_name = posixpath.join(directory, "_rels", f"{name}.rels")
        if relationships_name not in self:
            return {}
        return {
            element.get("Id"): Relationship(
                element.get("Type", "").rpartition("/")[2],
                posixpath.normpath(
                    posixpath.join(directory, unquote(element.get("Target", "")))
                ).lstrip("/"),
            )
            for element in self.parse_part(relationships_name)
            if element.get("TargetMode") != "External"
        }

    def find_main_part(self, default: str) -> str:
        return next(iter_part_names(self.read_relationships(""), "officeDocument"), default)


def iter_part_names(relationships: dict[str, Relationship], part_type: str) -> Iterator[str]:
    return (item.part_name for item in relationships.values() if item.type == part_type)


def get_attribute(element: Element, name: str) -> str | None:
    """Get an attribute by local name, preferring one in a namespace. `element` may be None."""
    if element is None:
        return None
    suffix = f"}}{name}"
    values = (value for key, value in element.items() if key.endswith(suffix))
    result: str | None = next(values, element.get(name))
    return result


def find_value(element: Element, path: str) -> str | None:
    """Get the `val` attribute of the descendant at `path`. `element` may be None."""
    return None if element is None else get_attribute(element.find(path), "val")


def find_integer(element: Element, path: str, default: int) -> int:
    value = find_value(element, path) or ""
    return int(value) if value.isdecimal() and len(value) < 10 else default


def find_flag(element: Element, path: str) -> bool | None:
    """Get an on/off property, or None if it is not set."""
    if element is None or (flag := element.find(path)) is None:
        return None
    return get_attribute(flag, "val") not in ("0", "false", "off")
