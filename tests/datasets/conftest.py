import json
from pathlib import Path

import pytest

from mrc_cli.datasets import load


@pytest.fixture
def write_file():
    """Write bytes, text or a JSON value to a file in the working directory."""

    def write_content(content, name="data"):
        if not isinstance(content, bytes | str):
            content = json.dumps(content, ensure_ascii=False)
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def load_content(write_file):
    return lambda content, **options: list(load(write_file(content), **options))


@pytest.fixture
def messages(caplog):
    caplog.set_level("INFO", logger="mrc_cli")
    return caplog
