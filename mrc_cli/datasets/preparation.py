"""The steps of `mrc prepare` between loading and writing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name

from mrc_cli.datasets.annotators import merge_annotators
from mrc_cli.datasets.loading import load
from mrc_cli.datasets.resolution import list_data_files
from mrc_cli.datasets.sampling import sample_records
from mrc_cli.datasets.text import check_encoding
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, get_error, get_question, get_texts
from mrc_cli.tasks import QUESTION_ANSWERING, Task, get_task


class Preparation:
    """A single-use iterable of the records of `sources`, merged, sampled and segmented.

    The parameters correspond to the options of `mrc prepare`.
    """

    def __init__(
        self,
        sources: Sequence[str],
        *,
        lang: str | None = None,
        encoding: str = "utf-8",
        strict: bool = False,
        merge: bool = False,
        limit: int | None = None,
        seed: int = 0,
        segment: bool = False,
        task: Task = QUESTION_ANSWERING,
    ) -> None:
        def load_source(source: str | Path) -> Iterator[Record]:
            if task.record_generator:
                check_encoding(encoding)
                generate: Callable[..., Iterator[Record]] = resolve_name(task.record_generator)
                return generate(source, lang, encoding)
            return load(source, lang=lang, encoding=encoding, strict=strict)

        if list(sources).count("-") > 1:
            raise UsageError("stdin can be read only once. Pass '-' as at most one source.")
        records: Iterable[Record]
        if merge:
            files = _find_annotator_files(sources)
            records = merge_annotators({name: load_source(path) for name, path in files.items()})
        else:
            records = chain.from_iterable([load_source(source) for source in sources])
        self.error_count = 0  # the number of error records iterated so far
        self._records = self._count_errors(records, sources)
        self._limit, self._seed, self._segment = limit, seed, segment

    def __iter__(self) -> Iterator[Record]:
        records: Iterable[Record] = self._records
        if self._limit is not None:
            records = sample_records(_drop_errors(records), self._limit, self._seed)
        return _segment_records(records) if self._segment else iter(records)

    def iter_valid_records(self) -> Iterator[Record]:
        """Iterate over the valid records, for an output format that cannot represent errors."""
        return _drop_errors(self)

    def _count_errors(self, records: Iterable[Record], sources: Sequence[str]) -> Iterator[Record]:
        is_empty = True
        for record in records:
            is_empty = False
            self.error_count += get_error(record) is not None
            yield record
        if is_empty:
            names = ", ".join("stdin" if source == "-" else source for source in sources)
            raise MrcError(f"there are no questions in {names}")


def _drop_errors(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if get_error(record) is None)


def _find_annotator_files(sources: Sequence[str]) -> dict[str, Path]:
    """Map each annotator to a file. The name is the file's stem, or its path if stems repeat."""
    paths = [
        path
        for source in map(Path, sources)
        for path in (list_data_files(source) if source.is_dir() else [source])
    ]
    if len({path.resolve() for path in paths}) < max(len(paths), 2):
        raise UsageError(
            "--merge-annotators takes two or more different files, or a directory of them"
        )
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}


def _segment_records(records: Iterable[Record]) -> Iterator[Record]:
    from mrc_cli.languages import segment_words

    # Questions on one passage are usually consecutive.
    @lru_cache(maxsize=8)
    def segment_text(text: str, lang: str) -> list[Record]:
        ranges = segment_words(text, lang)
        return [{"text": text[start:end], "start": start, "end": end} for start, end in ranges]

    for record in records:
        yield record if get_error(record) else _add_words(record, segment_text)


def _add_words(record: Record, segment_text: Callable[[str, str], list[Record]]) -> Record:
    lang = detect_language(record)
    texts = [segment_text(text, lang) for text in get_texts(record)]
    word_fields = (
        {"document_words": texts} if record.get("context") is None else {"context_words": texts[0]}
    )
    if not get_task(record).has_question:
        return record | word_fields
    return {**record, "question_words": segment_text(get_question(record), lang), **word_fields}
