import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli.commands.app import COMMANDS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read_prose(page):
    """Read a Markdown page without its code blocks, whose comments resemble headings."""
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page))
    assert [link for link in links if not is_valid_link(page, link)] == []


def test_source_files_reference_existing_pages():
    broken_references = [
        f"{path.relative_to(ROOT)}: {page}"
        for path in [*ROOT.glob("mrc_cli/**/*.py"), *ROOT.glob("benchmarks/*.py")]
        for page in re.findall(r"\bdocs/[\w-]+\.md", path.read_text("utf-8"))
        if not (ROOT / page).is_file()
    ]
    assert broken_references == []


def test_readme_lists_every_page():
    listed_paths = re.findall(r"^\| \[.*?\]\((.*?)\)", read_prose(README), re.MULTILINE)
    assert {ROOT / path for path in listed_paths} >= set(PAGES) - {README}


def test_api_reference_covers_exported_names():
    assert {name.lower() for name in mrc_cli.__all__} <= list_anchors(ROOT / "docs" / "api.md")


def test_api_generator_converts_docstring_sections_to_markdown():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
    docstring = "Sum.\n\nArgs:\n    rows: First\n        second.\n\nReturns:\n    The total."
    markdown = generator["DOCSTRING_SECTION"].sub(generator["format_docstring_section"], docstring)
    assert markdown == "Sum.\n\n**Args:**\n\n- `rows`: First second.\n\n**Returns:** The total.\n\n"


def test_manual_pages_match_commands():
    names = {path.stem for path in ROOT.glob("man/*.1")}
    assert names == {"mrc", *(f"mrc-{command}" for command in COMMANDS)}


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="requires bash")
@pytest.mark.parametrize(
    ("command_line", "expected_completions"),
    [
        ("mrc pre", {"prepare", "predict"}),
        ("mrc predict --to", {"--top-k"}),
        ("mrc eval --format ma", {"markdown"}),
    ],
)
def test_bash_completes_commands_flags_and_values(command_line, expected_completions):
    script = f"""
        source <(mrc --show-completion)
        read -r _ _ _ _ completer _ < <(complete -p mrc)
        COMP_WORDS=({command_line}) COMP_CWORD={command_line.count(" ")}
        "$completer" mrc
        echo "${{COMPREPLY[@]}}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert set(process.stdout.split()) == expected_completions, process.stderr
