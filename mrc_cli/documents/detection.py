"""Classification of files whose suffix has no parser: text, credentials, records or binary."""

import codecs
import re
from pathlib import Path

_SAMPLE_BYTES = 4096
_PRIVATE_NAME = re.compile(
    r"""
    \..* | ~\$.*  # hidden files, and the lock files of Office
    | .*\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|asc|ovpn|tfstate|tfvars|keytab)
      (?:[.~](?:bak|backup|old|orig|local)?)?
    | id_(?:rsa|dsa|ecdsa|ed25519)\S* | ssh_host_\S+
    | (?:\S*[-_.])?(?:credentials?|secrets?|token|passwords?|api[-_]?keys?)
      (?:(?:\.\w+)?\.(?:ya?ml|toml|ini|cfg|conf|xml|properties))?
      (?:[.~](?:bak|backup|old|orig|local)?)?
    | env\.(?:local|dev(?:elopment)?|test|staging|prod(?:uction)?)
    | (?:.*[-_. ])?(?:credentials|passwords|accesskeys|rootkey)\.csv
    | g?shadow-? | passwd-? | htpasswd | _?netrc | pgpass(?:\.conf)? | kubeconfig | authorized_keys
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z ]*PRIVATE KEY|^PuTTY-User-Key-File", re.MULTILINE)
# Records, and markup for images or page description, are text but not prose.
_NON_DOCUMENT_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".ipynb", ".svg", ".map"})
_NON_DOCUMENT_PREFIX = re.compile(rb'\s*(?:(?:\[\s*)?\{\s*"|%PDF-|%!PS|\{\\rtf)')
_BINARY_BYTE = re.compile(rb"[\x00-\x06\x10-\x19\x1c-\x1e]")  # controls that no text file uses


def is_private_name(name: str) -> bool:
    """Return whether a file of this name is hidden, or conventionally holds credentials."""
    return _PRIVATE_NAME.fullmatch(name) is not None


def is_text_file(path: Path) -> bool:
    """Return whether `path` starts as a text document, and not as binary data, JSON or a key."""
    if path.suffix.lower() in _NON_DOCUMENT_SUFFIXES or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            sample = stream.read(_SAMPLE_BYTES)
    except OSError:
        return True  # the parser opens the file next, and reports the same failure
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = sample.decode("utf-16", "replace").encode()
    sample = sample.removeprefix(codecs.BOM_UTF8)
    return bool(sample) and not (
        _BINARY_BYTE.search(sample)
        or _NON_DOCUMENT_PREFIX.match(sample)
        or _PRIVATE_KEY.search(sample)
    )
