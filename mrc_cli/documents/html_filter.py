"""Removal of the HTML elements that are not content: scripts, hidden elements and navigation."""

import re

from lxml import etree

from mrc_cli.documents.office_xml import Element

_REMOVED_TAGS = frozenset(
    {"title", "script", "style", "noscript", "template", "nav", "select", "datalist", "svg"}
    | {"iframe", "canvas", "audio", "video", "rt", "rp", "annotation", "annotation-xml"}
)
_REMOVED_ROLES = frozenset({"navigation", "search", "menu", "menubar", "toolbar"})
_HIDDEN_CLASSES = frozenset({"sr-only", "visually-hidden", "headerlink", "mw-editsection"})
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_NAVIGATION_NAME = re.compile(
    r"(?<![a-z])(?:(?:top|side|sub)?nav(?:bar|igation|header|footer)?|menu|breadcrumbs?"
    r"|sidebar|pagination|picker|dropdown|skip|header|footer)(?![a-z])",
    re.IGNORECASE,
)
_NAVIGATION_TAGS = frozenset({"div", "ul", "ol", "li", "table", "header", "footer", "aside", "p"})
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_CSS_TOKEN = re.compile(r"([^{}]*)([{}]|\Z)")
_SIMPLE_SELECTOR = re.compile(r"[.#][\w-]+")
_PERMALINK_TEXTS = ("#", "¶", "§", "🔗")
_MIN_NAVIGATION_LINK_FRACTION = 0.6


def remove_non_content(root: Element) -> None:
    """Empty each element that is not content, and keep the text that follows it."""
    hidden_selectors = _find_hidden_selectors(root)
    removed = []
    walker = etree.iterwalk(root, events=("start",))
    for _, element in walker:
        # Pages often hide their body until a script has run.
        if element.tag not in ("html", "body") and _is_non_content(element, hidden_selectors):
            walker.skip_subtree()
            removed.append(element)
    for element in removed:
        element.clear(keep_tail=True)
        if element.tag not in ("td", "th"):  # an empty cell keeps the columns aligned
            element.tag = "span"


def _is_non_content(element: Element, hidden_selectors: set[str]) -> bool:
    if element.tag in _REMOVED_TAGS:
        return True
    if element.tag == "button":  # one in a heading or an accordion is the section's title
        return element.get("aria-expanded") is None
    if not element.attrib:
        return False
    if element.tag == "a" and not len(element) and element.text in _PERMALINK_TEXTS:
        return True
    classes, element_id = element.get("class", "").split(), element.get("id", "")
    if element.tag == "a" and any(name.startswith("skip") for name in classes):
        return True
    return bool(
        element.get("hidden", "until-found") != "until-found"
        or element.get("aria-hidden") == "true"
        or element.get("role") in _REMOVED_ROLES
        or _HIDING_STYLE.search(element.get("style", ""))
        or f"#{element_id}" in hidden_selectors
        or any(name in _HIDDEN_CLASSES or f".{name}" in hidden_selectors for name in classes)
        or (
            element.tag in _NAVIGATION_TAGS
            and _NAVIGATION_NAME.search(" ".join([element_id, *classes]))
            and _is_link_list(element)
        )
    )


def _is_link_list(element: Element) -> bool:
    def count_characters(node: Element) -> int:
        return sum(map(str.isalnum, "".join(node.itertext())))

    if next(element.iter("h1", "main", "article"), None) is not None:
        return False
    link_count = sum(map(count_characters, element.iterfind(".//a[@href]")))
    return link_count >= _MIN_NAVIGATION_LINK_FRACTION * count_characters(element)


def _find_hidden_selectors(root: Element) -> set[str]:
    """Find the classes and IDs that the page's style sheets hide, and that no rule shows again."""
    hidden: set[str] = set()
    shown: set[str] = set()
    for style in root.iter("style"):
        preludes: list[str] = [] if style.get("media", "all") in ("all", "screen") else ["@media"]
        for text, brace in _CSS_TOKEN.findall(_CSS_COMMENT.sub("", style.text or "")):
            if brace == "{":
                preludes.append(text)
            elif brace and preludes:
                selectors = preludes.pop()
                if not _HIDING_STYLE.search(text):
                    if "display" in text or "visibility" in text:
                        shown.update(_SIMPLE_SELECTOR.findall(selectors))
                elif not preludes:
                    hidden.update(map(str.strip, selectors.split(",")))
    return set(filter(_SIMPLE_SELECTOR.fullmatch, hidden - shown))
