"""Check that uv.lock is portable and matches pyproject.toml, without contacting an index."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOCK_TEXT = (ROOT / "uv.lock").read_text("utf-8")
LOCKED_PACKAGES = tomllib.loads(LOCK_TEXT)["package"]


def test_lock_file_names_only_pypi():
    assert set(re.findall(r'\burl = "(\w+://[^/]*)', LOCK_TEXT)) == {
        "https://files.pythonhosted.org"
    }
    other_sources = {
        package["name"]: package["source"]
        for package in LOCKED_PACKAGES
        if package["source"] != {"registry": "https://pypi.org/simple"}
    }
    assert other_sources == {"mrc-cli": {"editable": "."}}


def test_every_declared_dependency_is_locked_within_its_bounds():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    requirement_groups = [
        pyproject["project"]["dependencies"],
        *pyproject["project"]["optional-dependencies"].values(),
        *pyproject["dependency-groups"].values(),
    ]
    locked_versions = {package["name"]: package.get("version") for package in LOCKED_PACKAGES}
    for requirement in (Requirement(text) for group in requirement_groups for text in group):
        version = locked_versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, (
            f"uv.lock has version {version} for {requirement}: run `make lock`"
        )
