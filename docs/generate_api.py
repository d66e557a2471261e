"""Generate docs/api.md from the signatures and docstrings of the public API."""

import argparse
import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import mrc_cli

OUTPUT_PATH = Path(__file__).with_name("api.md")
HEADER = """\
# API reference

Generated from the docstrings by `make docs`; do not edit. [Python](python.md) and
[Plug-ins](extending.md) have examples."""

RECORD_TYPES = ["Prediction", "Candidate", "Citation", "Answer"]
# Section title to {import path: names}.
SECTIONS = {
    "Top-level API": {"mrc_cli": [name for name in mrc_cli.__all__ if name not in RECORD_TYPES]},
    "Runs": {"mrc_cli.runs": ["Run", "Manifest"]},
    "Record types": {"mrc_cli.records": RECORD_TYPES},
    "Corpus statistics": {
        "mrc_cli.analysis.corpus": ["statistics", "Options"],
        "mrc_cli.analysis.corpus.reading": ["read_corpora"],
    },
    "Plug-in readers": {
        "mrc_cli.models": ["Model"],
        "mrc_cli.models.network": ["Network"],
        "mrc_cli.models.layers.pointer": ["PointerNetwork", "Pointers"],
        "mrc_cli.models.layers.words": ["WordInput", "WordVectors"],
        "mrc_cli.models.layers.recurrent": ["BiLstm"],
        "mrc_cli.models.layers.masking": ["context_and_question"],
    },
    "Plug-in data sets, metrics and facets": {
        "mrc_cli.datasets": ["Dataset"],
        "mrc_cli.registry": ["Lazy"],
        "mrc_cli.metrics.base": ["Metric"],
        "mrc_cli.metrics.overlap": ["OverlapMetric"],
        "mrc_cli.analysis.facets": ["Facet", "FacetOptions", "Group"],
    },
}
# For these classes, only the listed methods are public. The others are for internal use.
PUBLIC_METHODS = {
    "Collection": {"open"},
    "Dataset": set(),
    "Manifest": set(),
    "Model": set(),
    "Reader": {"load", "answer", "predict", "close"},
    "Run": {"open"},
    "WordVectors": set(),
}
MAX_SIGNATURE_LENGTH = 100
DOCSTRING_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?: {4}.*)?(?:\n|\Z))+)", re.MULTILINE
)


def format_docstring_section(match: re.Match[str]) -> str:
    """Convert one section of a Google-style docstring to Markdown."""
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}\n\n"
    entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", body))
    items = (re.sub(r"^([\w*., ]+):", r"`\1`:", entry) for entry in entries)
    return f"**{title}:**\n\n" + "".join(f"- {item}\n" for item in items) + "\n"


def format_signature(function: ast.FunctionDef) -> str:
    """Format the signature as written in the source, with one parameter per line if it is long."""
    # ast.unparse omits the spaces around the `=` of an annotated parameter's default.
    parameters = re.sub(r"(: [^:=]+)=", r"\1 = ", ast.unparse(function.args))
    decorators = "".join(f"@{ast.unparse(node)}\n" for node in function.decorator_list)
    return_type = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if len(f"def {function.name}({parameters}){return_type}") > MAX_SIGNATURE_LENGTH:
        # Split at commas that are outside brackets.
        lines = re.split(r", (?![^\[(]*[\])])(?=\*|/|\w+(?::|$))", parameters)
        parameters = "\n" + "".join(f"    {line},\n" for line in lines)
    return f"{decorators}def {function.name}({parameters}){return_type}"


def format_class(node: ast.ClassDef) -> str:
    """Format the class statement with its public annotated fields."""
    bases = ", ".join(map(ast.unparse, [*node.bases, *node.keywords]))
    fields = [
        f"    {ast.unparse(member)}"
        for member in node.body
        if isinstance(member, ast.AnnAssign) and not ast.unparse(member.target).startswith("_")
    ]
    statement = f"class {node.name}({bases})" if bases else f"class {node.name}"
    return "\n".join([f"{statement}:", *fields]) if fields else statement


def is_public_method(class_name: str, method: ast.FunctionDef) -> bool:
    if class_name in PUBLIC_METHODS:
        return method.name in PUBLIC_METHODS[class_name]
    if method.name.startswith("_"):
        return method.name == "__init__"
    return ast.get_docstring(method) is not None  # the base class documents an override


def render_definition(node: ast.ClassDef | ast.FunctionDef, preamble: str = "") -> Iterator[str]:
    code = format_class(node) if isinstance(node, ast.ClassDef) else format_signature(node)
    yield f"```py\n{preamble}{code}\n```"
    if docstring := ast.get_docstring(node):
        yield DOCSTRING_SECTION.sub(format_docstring_section, docstring).strip()


def render_object(module_name: str, name: str) -> Iterator[str]:
    """Yield the Markdown blocks for a function, or for a class and its public methods."""
    node = ast.parse(inspect.getsource(resolve_name(f"{module_name}:{name}"))).body[0]
    yield f"### {name}"
    yield from render_definition(node, f"from {module_name} import {name}\n\n")
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and is_public_method(name, member):
                yield f"#### `{name}.{member.name}`"
                yield from render_definition(member)


def render_reference() -> str:
    blocks = [HEADER]
    for title, modules in SECTIONS.items():
        blocks.append(f"## {title}")
        for module_name, names in modules.items():
            for name in names:
                blocks += render_object(module_name, name)
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the file is out of date")
    should_check = parser.parse_args().check
    text = render_reference()
    if not should_check:
        OUTPUT_PATH.write_text(text, encoding="utf-8")
    elif not OUTPUT_PATH.is_file() or OUTPUT_PATH.read_text(encoding="utf-8") != text:
        sys.exit(f"docs/{OUTPUT_PATH.name} is out of date. Run `make docs`.")


if __name__ == "__main__":
    main()
