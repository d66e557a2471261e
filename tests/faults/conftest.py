import os
import pkgutil
from importlib import import_module

import pytest

import mrc_cli
from mrc_cli.cache import get_cache_directory

collect_ignore_glob = [] if hasattr(os, "fork") else ["*"]


@pytest.fixture(scope="session", autouse=True)
def preloaded_modules(checkpoint):
    """Import all modules before forking. `checkpoint` imports the libraries for export."""
    for module in pkgutil.walk_packages(mrc_cli.__path__, "mrc_cli."):
        if not module.name.endswith("__main__"):
            import_module(module.name)


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))
    return get_cache_directory()
