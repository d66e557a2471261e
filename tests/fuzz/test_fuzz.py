"""Mutated files yield records with verified offsets, or raise `MrcError`.

MRC_FUZZ_CASES sets the number of cases per fuzz target, and MRC_FUZZ_FROM the first seed.
"""

import csv
import datetime
import faulthandler
import gzip
import io
import json
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from mrc_cli import Collection
from mrc_cli.commands import analyze, eval, prepare
from mrc_cli.datasets.documents import parse_file
from mrc_cli.models.vectors import read_vectors
from mrc_cli.retrieval.postings import count_terms
from tests.datasets.test_onf import DOCUMENT
from tests.fuzz import samples
from tests.fuzz.mutations import generate_value, mutate_bytes, mutate_member, mutate_value
from tests.fuzz.stages import allow_user_errors, load_and_verify, run_commands
from tests.retrieval.test_collection import write_docx, write_pdf

FIRST_SEED, CASE_COUNT = (
    int(os.getenv("MRC_FUZZ_FROM", "0")),
    int(os.getenv("MRC_FUZZ_CASES", "60")),
)
CASE_TIMEOUT_SECONDS = 120


def write_case(data, name="case"):
    Path(name).write_bytes(data)
    return Path(name)


def encode_values(values, indent=None):
    return "".join(json.dumps(v, ensure_ascii=False, indent=indent) + "\n" for v in values).encode()


def mutate_json(values, rng):
    indent = rng.choice([None, None, 1])
    if rng.random() < 0.3:
        return mutate_bytes(encode_values(values, indent), rng)
    return encode_values(mutate_value(values, rng), indent)


def process_file(path, rng):
    if records := load_and_verify(path):
        run_commands(path, records, rng)
    return records


def fuzz_json_lines(rng, sample=samples.RECORDS):
    lines = encode_values(sample).splitlines(keepends=True)
    index = rng.randrange(len(lines))
    if rng.random() < 0.3:
        lines[index] = mutate_bytes(lines[index][:-1], rng) + b"\n"
    else:
        lines[index] = encode_values([mutate_value(sample[index], rng)])
    records = process_file(write_case(b"".join(lines)), rng)
    if records is None:
        assert index == 0, "only the first line can make a file look like another format"
        return
    expected_ids = [record["id"] for record in (*sample[:index], *sample[index + 1 :])]
    loaded_ids = {str(record.get("id")).split("-")[0] for record in records}
    assert loaded_ids >= set(expected_ids), "an invalid line dropped a valid record"
    # A SQuAD paragraph may have no questions.
    is_empty = re.search(r'^[\ufeff\s]*$|"qas"|"paragraphs"', lines[index].decode(errors="replace"))
    assert len(records) > len(expected_ids) or is_empty, "a line was dropped"


def fuzz_isolated_records(rng):
    """Fuzz files in which every record is mutated twice."""
    records = rng.choices([*samples.RECORDS, *samples.GAPS], k=rng.choice([1, 1, 2]))
    process_file(
        write_case(
            encode_values(mutate_value(mutate_value(record, rng), rng) for record in records)
        ),
        rng,
    )


def fuzz_json_layouts(rng):
    data = mutate_json(rng.choice(list(samples.LAYOUTS.values())), rng)
    if rng.random() < 0.05:
        data = mutate_bytes(gzip.compress(data, mtime=0), rng)
    process_file(write_case(data), rng)


def fuzz_submissions(rng):
    path = write_case(mutate_json(rng.choice(samples.SUBMISSIONS), rng))
    gold = write_case(encode_values(samples.RECORDS), "gold.jsonl")
    with allow_user_errors():
        rng.choice([eval, eval, analyze]).run_command([str(path)], data=str(gold))


def mutate_rows(tables, rng, generate_cell=generate_value):
    rows = [list(row) for row in rng.choice(tables)]
    for _ in range(rng.randrange(4)):
        row = rng.choice(rows)
        index = rng.randrange(len(row) + 1)
        row[index : index + rng.choice([0, 1, 1, 1])] = [generate_cell(rng)] * rng.choice(
            [0, 1, 1, 1]
        )
    return rows


def fuzz_delimited(rng, tables=samples.TABLES):
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",\t;")).writerows(mutate_rows(tables, rng))
    data = text.getvalue().encode(rng.choice(["utf-8"] * 9 + ["utf-16"]))
    process_file(write_case(mutate_bytes(data, rng) if rng.random() < 0.5 else data), rng)


def generate_sheet_cell(rng):
    times = [datetime.datetime(2024, 5, 1), datetime.time(7), datetime.timedelta(2)]
    return rng.choice(
        [*times, 1e308, -0.5, True, None, str(generate_value(rng)).replace("\x00", "")]
    )


def fuzz_workbook(rng):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in mutate_rows(samples.TABLES, rng, generate_sheet_cell):
        book.active.append(row)
    book.active["C3"].number_format = rng.choice(["0.0%", "$#,##0", "mmm yy", "@"])
    book.active.merge_cells("F3:F4")
    book.save(data)
    mutate = rng.choice([mutate_bytes, mutate_member, mutate_member, lambda data, _: data])
    process_file(write_case(mutate(data.getvalue(), rng)), rng)


def fuzz_parquet(rng):
    value = rng.choice([b"\xff", float("nan"), datetime.datetime(2024, 5, 1), generate_value(rng)])
    row = mutate_value(samples.RECORDS[0], rng) if rng.random() < 0.5 else samples.RECORDS[0]
    data = io.BytesIO()
    with suppress(pyarrow.ArrowException, OverflowError):  # not every value has a Parquet type
        table = pyarrow.Table.from_pylist([row | {rng.choice(["id", "answer", "odd"]): value}] * 2)
        pyarrow.parquet.write_table(table, data, compression="none")
        write_case(mutate_bytes(data.getvalue(), rng) if rng.random() < 0.6 else data.getvalue())
    process_file(Path("case") if data.getvalue() else write_case(b"PAR1"), rng)


def fuzz_gap_records(rng):
    if rng.random() < 0.8:
        fuzz_json_lines(rng, samples.GAPS)
    else:
        fuzz_delimited(rng, samples.GAP_TABLES)


def fuzz_ontonotes(rng):
    path = write_case(mutate_bytes(DOCUMENT.encode(), rng), rng.choice(["case", "case.onf"]))
    for record in process_file(path, rng) or []:
        spans = [(span["start"], span["end"]) for span in record.get("candidates", [])]
        assert all(0 <= start < end <= record["gap"] for start, end in spans)


def fuzz_word_vectors(rng):
    data, name = mutate_bytes(samples.VECTORS, rng), rng.choice(["case.vec", "case.gz"])
    if name == "case.gz":
        data = gzip.compress(data, mtime=0)
        data = mutate_bytes(data, rng) if rng.random() < 0.5 else data
    with allow_user_errors():
        vectors = read_vectors(write_case(data, name), ["the", ".", "thư_viện"])
        assert np.isfinite(np.stack(list(vectors.values()))).all()


@cache
def build_document(suffix):
    path = Path(f"seed{suffix}")
    if suffix == ".docx":
        write_docx(path, samples.EN, samples.ZH)
    else:
        write_pdf(path, [samples.EN, "Second\npage"])
    return path.read_bytes()


def fuzz_documents(rng):
    suffix = rng.choice([".txt", ".jsonl", ".jsonl", ".docx", ".pdf"])
    if suffix == ".txt":
        data = mutate_bytes(samples.ZH.encode(rng.choice(["utf-8", "utf-16", "gb18030"])), rng)
    elif suffix == ".jsonl":
        data = mutate_json(samples.DOCUMENTS, rng)
    else:
        mutate = mutate_member if suffix == ".docx" and rng.random() < 0.7 else mutate_bytes
        data = mutate(build_document(suffix), rng)
    path, encoding = write_case(data, f"case{suffix}"), rng.choice(["utf-8", "utf-8", "gb18030"])
    parsed = parse_file(path, encoding)
    assert parsed.documents or parsed.errors or suffix == ".jsonl"
    assert suffix in (".docx", ".pdf") or not any("damaged" in f for f in parsed.errors)
    for document in parsed.documents:
        spans = count_terms(document, "").passages[:, :2]
        assert all(0 <= start < end <= len(document.text) for start, end in spans)
    with allow_user_errors():
        if suffix in (".txt", ".jsonl") and rng.random() < 0.5:  # others would start a worker
            Collection.open(path, encoding)
        else:
            prepare.run_command([str(path)], task="zero-pronoun", encoding=encoding)


FUZZ_TARGETS = [
    *(
        fuzz_json_lines,
        fuzz_isolated_records,
        fuzz_json_layouts,
        fuzz_submissions,
        fuzz_delimited,
        fuzz_workbook,
    ),
    *(fuzz_parquet, fuzz_gap_records, fuzz_ontonotes, fuzz_word_vectors, fuzz_documents),
]


@pytest.mark.parametrize("target", FUZZ_TARGETS)
def test_mutated_files_raise_only_user_errors(target, request):
    request.addfinalizer(faulthandler.cancel_dump_traceback_later)
    for seed in range(FIRST_SEED, FIRST_SEED + CASE_COUNT):
        faulthandler.dump_traceback_later(CASE_TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
        try:
            target(Random(seed))
        except Exception as error:
            error.add_note(f"To reproduce: MRC_FUZZ_FROM={seed} MRC_FUZZ_CASES=1")
            raise
