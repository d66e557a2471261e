"""Corpus statistics and inter-annotator agreement, as in sections 3 to 5 of the ViNewsQA paper."""

import logging
from collections.abc import Sequence

from mrc_cli.analysis.corpus.corpus import Corpus, InapplicableSectionError, Options
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.records import Record
from mrc_cli.registry import Lazy, Registry

__all__ = ["SECTIONS", "Corpus", "Options", "choose_sections", "statistics"]

log = logging.getLogger(__name__)

SECTIONS: Registry[Lazy] = Registry(
    "section",
    {
        name: Lazy(f"{__name__}.{name}:compute_rows", summary)
        for name, summary in {
            "overview": "articles, passages, questions, mean lengths and vocabulary size",
            "lengths": "length distributions and percentiles of questions, answers and passages",
            "vocabulary": "the most frequent words, excluding stop words and numbers",
            "types": "question, answer and reasoning types, overall and by answer length",
            "human": "each annotator's answers scored against the others'",
            "agreement": "Cohen's and Fleiss' kappa, and the items that annotators disagree on",
            "problems": "suspect annotations, each with its id and reason",
        }.items()
    },
)


def choose_sections(requested: Sequence[str], options: Options) -> list[str]:
    """Validate and deduplicate section names. An empty `requested` selects every section."""
    for name in requested:
        SECTIONS[name]  # raises for an unknown name
    names = list(dict.fromkeys(requested or SECTIONS))
    if options.labels is not None and "agreement" not in names:
        raise UsageError(
            f"--labels {options.labels} requires the agreement section. Add --section agreement."
        )
    return names


def statistics(
    corpora: Sequence[Corpus], sections: Sequence[str] = (), options: Options | None = None
) -> list[Record]:
    """Compute corpus statistics, as `mrc annotate-stats` does.

    A section that does not apply to a corpus is skipped with a log message.

    Args:
        corpora: The result of `read_corpora`.
        sections: Section names, such as `overview` and `lengths`. Empty selects all.
        options: The length unit, vocabulary list size and label field. None uses the defaults.

    Returns:
        One dictionary per table row, with `section`, `table`, `source` and the table's fields.

    Raises:
        UsageError: A section name is unknown, or `options.labels` is set without `agreement`.
        MrcError: A requested section applies to no corpus, or a corpus has no valid record.
    """
    options = options or Options()
    rows: list[Record] = []
    for name in choose_sections(sections, options):
        reasons = []
        for corpus in corpora:
            try:
                rows += [
                    {"section": name, "table": table, "source": corpus.name, **fields}
                    for table, fields in SECTIONS[name].load()(corpus, options)
                ]
            except InapplicableSectionError as error:
                reasons.append(f"no {name} section for {corpus.name}: {error}")
        is_requested = name in sections or (name == "agreement" and options.labels is not None)
        if is_requested and len(reasons) == len(corpora):
            raise MrcError("; ".join(reasons))
        for message in reasons:
            log.info("%s", message)
    return rows
