"""OntoNotes Normal Form: the zero pronouns of one Chinese document, from its trees and chains."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.datasets.text import DECODE_ERROR_MESSAGE, NumberedLine
from mrc_cli.documents.charsets import has_undecoded_bytes
from mrc_cli.languages import OffsetRange
from mrc_cli.records import Answer, ErrorRecord, Record
from mrc_cli.tasks import get_record_id
from mrc_cli.tasks.zero_pronoun import MAX_PRECEDING_SENTENCES

SENTENCE_RULE = re.compile(r"-{100,}")
_CHAINS_RULE = re.compile(r"={100,}")
_CHAIN = re.compile(r"Chain \S+ \((\w+)\)")
_MENTION = re.compile(r"(?:[A-Z]+\s+)?(\d{1,9})\.(\d{1,9})-(\d{1,9})\s")
_NODE = re.compile(r"\(([^\s()]+)\s+([^\s()]+)\s*\)|\(([^\s()]*)|\)")
_TRACE_OR_SPACE = re.compile(r"\*\w+\*\S*|\s")
_NOUN_PHRASE = re.compile(r"NP(?:[-=].*)?")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}

Mention = tuple[int, int, int]  # sentence index, first leaf, last leaf

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Gap:
    """A zero pronoun's record. It is not in the native layout, so it is always prepared."""

    record: Record


@dataclass
class Sentence:
    line: int
    leaves: list[str] = field(default_factory=list)  # a trace is empty
    gaps: list[int] = field(default_factory=list)
    phrases: list[OffsetRange] = field(default_factory=list)  # first and last leaves
    has_tree: bool = False
    has_leaves: bool = False
    has_chains: bool = False  # whether a complete section of coreference chains follows

    def parse_tree(self, tree: str) -> None:
        """Parse a bracketed tree. An unbalanced tree leaves the sentence empty."""
        stack: list[tuple[str, int]] = []
        leaves: list[str] = []
        gaps, phrases = [], []
        for node in _NODE.finditer(tree):
            tag, word, label = node.groups()
            if tag:
                if (tag, word) == ("-NONE-", "*pro*"):
                    gaps.append(len(leaves))
                leaves.append("" if tag == "-NONE-" else _BRACKETS.get(word, word))
            elif label is not None:
                stack.append((label, len(leaves)))
            elif not stack:
                return
            elif _NOUN_PHRASE.fullmatch((constituent := stack.pop())[0]):
                phrases.append((constituent[1], len(leaves) - 1))
        if leaves and not stack:
            self.leaves, self.gaps, self.phrases, self.has_tree = leaves, gaps, phrases, True


def parse_lines(lines: Iterable[NumberedLine]) -> Iterator[NumberedValue]:
    """Yield the anaphoric gaps, and unlabelled gaps for sentences without coreference chains."""
    numbered_lines = [(line_number, text or "") for line_number, text in lines]
    last_line, last_text = numbered_lines[-1] if numbered_lines else (1, "")
    sentences, chains, section = _parse_sections(numbered_lines)
    is_truncated = not _is_complete(last_text, sentences)
    for sentence in section if is_truncated else []:
        sentence.has_chains = False
    # A corpus has thousands of files, so an invalid file yields an error instead of raising.
    # Truncation can split a character.
    if any(has_undecoded_bytes(text) for _, text in numbered_lines[:-1]):
        yield 1, ErrorRecord({}, DECODE_ERROR_MESSAGE, 1)
    elif not sentences:
        yield 1, ErrorRecord({}, "the .onf file has no sentence: it may be truncated", 1)
    else:
        yield from _Document(sentences, chains).iter_gaps()
        if sentences[-1].has_tree and (is_truncated or not sentences[-1].has_leaves):
            yield last_line, ErrorRecord({}, "the .onf file is truncated here", last_line)
        elif not sentences[-1].has_chains:
            log.warning("an .onf file ends with no coreference chains: truncated or unannotated")


def _is_complete(last_line: str, sentences: list[Sentence]) -> bool:
    """Return whether the last line is terminated, or is a mention with all of its words."""
    text = last_line.strip()
    if not text or last_line.endswith(("\n", "\r")):
        return True
    if not (mention := _MENTION.match(text)) or int(mention[1]) >= len(sentences):
        return False
    leaves = sentences[int(mention[1])].leaves[int(mention[2]) : int(mention[3]) + 1]
    return _TRACE_OR_SPACE.sub("", text[mention.end() :]) == "".join(leaves)


def _parse_sections(
    lines: list[tuple[int, str]],
) -> tuple[list[Sentence], list[list[Mention]], list[Sentence]]:
    """Return the sentences, the chains, and the sentences of the final section of chains."""
    sentences: list[Sentence] = []
    chains: list[list[Mention]] = []
    chain: list[Mention] = []
    tree: list[str] | None = None
    section: list[Sentence] | None = None  # the sentences whose chains are being read
    for line_number, text in [*lines, (0, "")]:
        text = text.strip()
        if SENTENCE_RULE.fullmatch(text):
            sentences.append(Sentence(line_number))
            tree = section = None
        elif _CHAINS_RULE.fullmatch(text):
            section = [sentence for sentence in sentences if not sentence.has_chains]
        elif section is not None:
            if heading := _CHAIN.match(text):
                chain = []
                if heading[1] == "IDENT":
                    chains.append(chain)
                for sentence in section:
                    sentence.has_chains = True
            elif mention := _MENTION.match(text):
                chain.append((int(mention[1]), int(mention[2]), int(mention[3])))
        elif text == "Leaves:" and sentences and not tree:
            sentences[-1].has_leaves = True
        elif text == "Tree:" and sentences:
            tree = []
        elif tree is not None and (text.startswith("(") or (tree and text)):
            tree.append(text)
        elif tree:
            sentences[-1].parse_tree(" ".join(tree))
            tree = None
    return sentences, chains, section or []


class _Document:
    def __init__(self, sentences: list[Sentence], chains: list[list[Mention]]) -> None:
        self._sentences = sentences
        self._text = "\n".join("".join(sentence.leaves) for sentence in sentences)
        self._leaf_offsets: list[list[int]] = []  # text offsets of the leaf boundaries, by sentence
        for sentence in sentences:
            start = self._leaf_offsets[-1][-1] + 1 if self._leaf_offsets else 0
            self._leaf_offsets.append(list(accumulate(map(len, sentence.leaves), initial=start)))
        self._chain_by_mention = {mention: chain for chain in chains for mention in chain}

    def iter_gaps(self) -> Iterator[NumberedValue]:
        skipped_count = 0
        for index, sentence in enumerate(self._sentences):
            if not sentence.has_tree:
                reason = f"sentence {index} has no complete tree: the .onf file may be truncated"
                yield sentence.line, ErrorRecord({}, reason, sentence.line)
            for leaf in sentence.gaps:
                record = self._build_record(index, leaf)
                if "answers" in record or not sentence.has_chains:
                    yield sentence.line, Gap(record)
                else:
                    skipped_count += 1
        if skipped_count:
            log.info("zero pronouns with no earlier overt mention, skipped: %s", skipped_count)

    def _build_record(self, index: int, leaf: int) -> Record:
        def find_preceding_spans(mentions: Iterable[Mention]) -> list[OffsetRange]:
            spans = {
                (self._leaf_offsets[i][first], self._leaf_offsets[i][last + 1])
                for i, first, last in mentions
                if (i, last) < (index, leaf) and first <= last < len(self._sentences[i].leaves)
            }
            return sorted((start, end) for start, end in spans if start < end)

        nearby = range(max(0, index - MAX_PRECEDING_SENTENCES), index + 1)
        phrases = find_preceding_spans(
            (i, *phrase) for i in nearby for phrase in self._sentences[i].phrases
        )
        record: Record = {"context": self._text, "gap": self._leaf_offsets[index][leaf]}
        record["candidates"] = [{"start": start, "end": end} for start, end in phrases]
        if mentions := find_preceding_spans(self._chain_by_mention.get((index, leaf, leaf), [])):
            record["answers"] = [
                Answer(text=self._text[start:end], start=start) for start, end in mentions
            ]
        # Two gaps can have the same offset, so the id includes the leaf.
        return {"id": f"{get_record_id(record)}-{index}.{leaf}", **record, "lang": "zh"}
