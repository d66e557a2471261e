"""Seeded mutations of bytes, JSON values and zip archive members."""

import copy
import io
import json
import re
import zipfile

TOKENS = [
    *(bytes([item]) for item in b"{}[]()<>\"',;|:\\\t\r\n -0\x00\x80\xff"),
    *(b"\r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\\ud800", b"\\u0000", b"<ZP>", b"null", b"NaN"),
    *(b"[" * 300, b"[" * 990, b"9" * 30, b"9" * 5000, b"1e999", "\u2028\u0301²٣".encode()),
]
TEXTS = [
    *("", " ", "\n", "\u200b", "\u0301", "\ufeff", "\x00", "_", "-", ".", "a", "all", "(all)"),
    *("0", "-1", "²", "1e9", "nan", "inf", "true", "[]", "{}", "[[1]]", "[{}]", "=1", "[/]"),
    *("<ZP>", "小李<ZP>来了<ZP>。", "İß😀", "e\u0301", "桥", "Huế", "no answer", "question"),
    *("zh", "vi", "en", "xx", "cmrc2018", "dureader2", "ontonotes-zp", "mlqa-zh", "squad"),
    *('{"text": ["a"], "answer_start": 0}', "array(['a'], dtype=object)", "{1: 2}", "a. " * 300),
]
DEEPLY_NESTED = json.loads("[" * 252 + "]" * 252)  # just within the limit, in a record
NUMBERS = [-1, 0, 1, 2, 7, 10**6, 2**63, 2**64, -(10**30), 10**400, 0.0, 0.5, 1.0, 1e308]
FIELDS = [
    *("id", "question", "context", "documents", "answers", "answer", "answer_start", "text"),
    *("start", "end", "document", "annotator", "is_impossible", "prediction", "confidence"),
    *("error", "line", "attention", "hops", "gap", "candidates", "passage", "lang", "dataset"),
    *("split", "labels", "title", "official_data", "question_type", "answer_type", "error_type"),
    *("data", "qas", "paragraphs", "annotation_id", "question_id", "prediction_text", "topic"),
]
_NUMBER = re.compile(rb"\d+")


def mutate_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        index, lines = rng.randrange(len(data) + 1), data.split(b"\n")
        end = index + rng.choice([1, 1, 3, 20])
        match rng.randrange(8):
            case 0:
                data = data[:index] + data[end:]
            case 1:
                data = data[:index] + rng.randbytes(1) + data[index + 1 :]
            case 2 | 3:
                data = data[:index] + rng.choice(TOKENS) + data[rng.choice([index, end]) :]
            case 4:
                data = rng.choice([data[:index], data[index:], data[:end] + data[index:]])
            case 5:
                lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
                data = b"\n".join(lines)
            case _ if numbers := list(_NUMBER.finditer(data)):
                start, end = rng.choice(numbers).span()
                data = data[:start] + str(rng.choice(NUMBERS)).encode() + data[end:]
    return data


def generate_value(rng, depth=2):
    match rng.randrange(7 if depth else 5):
        case 0:
            return rng.choice([None] * 9 + [True, False] * 4 + [copy.deepcopy(DEEPLY_NESTED)])
        case 1 | 2:
            return rng.choice(NUMBERS)
        case 3 | 4:
            return rng.choice(TEXTS)
        case 5:
            return [generate_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {rng.choice(FIELDS): generate_value(rng, depth - 1) for _ in range(rng.randrange(3))}


def _iter_containers(value, depth=12):
    if depth and isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_containers(item, depth - 1)


def mutate_value(value, rng):
    """Return a copy with random members replaced, removed, added, wrapped or duplicated."""
    value = copy.deepcopy(value)
    for _ in range(rng.choice([1, 2, 3, 6])):
        container, source = rng.choices(list(_iter_containers(value)), k=2)
        keys = list(container) if isinstance(container, dict) else range(len(container))
        if isinstance(container, dict) and (not keys or rng.random() < 0.3):
            container[rng.choice(FIELDS)] = generate_value(rng)
        elif keys and rng.random() < 0.2:
            del container[rng.choice(keys)]
        elif keys:
            key = rng.choice(keys)
            replacements = [[container[key]], copy.deepcopy(source)]
            container[key] = rng.choice(replacements) if rng.random() < 0.2 else generate_value(rng)
    return value


def mutate_member(archive, rng):
    """Mutate one member and keep the archive valid, so that the member's parser is exercised."""
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        members = {name: source.read(name) for name in source.namelist()}
    name = rng.choice([*members, *(n for n in members if re.search("sheet1|document", n))] * 2)
    if rng.random() < 0.1:
        del members[name]
    elif rng.random() < 0.5 and (values := list(re.finditer(rb'(?<==")[^"]*', members[name]))):
        start, end = rng.choice(values).span()
        replacement = rng.choice([rng.choice(values)[0], b"", b"-1", b"XFD999999", b"A1:XFD999999"])
        members[name] = members[name][:start] + replacement + members[name][end:]
    else:
        members[name] = mutate_bytes(members[name], rng)
    return build_zip(members)


def build_zip(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()
