"""Text recognition in page images: RapidOCR for Chinese and English, Tesseract for Vietnamese."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from statistics import mode
from typing import Any, NamedTuple

import msgspec
import numpy as np

from mrc_cli.cache import compute_digest, get_cache_directory, get_or_build_entry
from mrc_cli.errors import MrcError, describe_exception
from mrc_cli.languages.syllables import is_vietnamese

_CACHE_FORMAT = 2
_MIN_INK_CONTRAST = 48  # grey levels
_INK_MARGIN_PIXELS = 32
_MAX_SPECK_PIXELS = 16
_SAMPLE_SIZE = 9
_MIN_ORIENTATION_SCORE = 0.9
_OCR_MISSING = (
    "no text layer, and OCR is not installed. In a clone, install the extra with: "
    "uv tool install --python 3.14 '.[ocr]'"
)
_TESSERACT_MISSING = (
    "OCR lost Vietnamese diacritics. Install Tesseract with its Vietnamese data: "
    "apt install tesseract-ocr-vie"
)


class OcrLine(NamedTuple):
    """A line of text and its bounds, in pixels from the top left of the upright image."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


class _Recognition(NamedTuple):
    lines: list[OcrLine]
    angle: int = 0  # the rotation that was applied to the image


def is_ocr_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "pytesseract")))


def find_ink(image: Any) -> np.ndarray:
    """Return a mask of the pixels of a greyscale image that contrast with its background."""
    background = int(np.argmax(image.histogram()))
    return np.asarray(np.abs(np.asarray(image, np.int16) - background) > _MIN_INK_CONTRAST)


def recognise_text(image: Any) -> tuple[list[OcrLine], str]:
    """Return the lines in a greyscale Pillow image, and why they are incomplete, or ""."""
    if not is_ocr_installed():
        return [], _OCR_MISSING
    try:
        lines, angle = _recognise_cached(image, _run_rapidocr, version("rapidocr"))
        words = re.findall(r"[^\W\d_]+", " ".join(line.text for line in lines))
        if not is_vietnamese(words):
            return lines, ""
        if tesseract_version := _get_vietnamese_tesseract_version():
            upright_image = image.rotate(angle, expand=True)
            return _recognise_cached(upright_image, _run_tesseract, tesseract_version).lines, ""
    except (ImportError, OSError, RuntimeError, MrcError) as error:
        return [], f"OCR failed: {describe_exception(error)}"
    return lines, _TESSERACT_MISSING


def _recognise_cached(
    image: Any, run_engine: Callable[[Any], _Recognition], engine_version: str
) -> _Recognition:
    pixel_digest = blake2b(image.tobytes(), digest_size=16).hexdigest()
    key = compute_digest((_CACHE_FORMAT, run_engine.__name__, engine_version, image.size))
    entry = get_or_build_entry(
        get_cache_directory("ocr") / f"{pixel_digest}-{key}.json",
        lambda path: path.write_bytes(msgspec.json.encode(run_engine(image))),
    )
    return msgspec.json.decode(entry.read_bytes(), type=_Recognition)


@cache
def _load_rapidocr() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when RapidOCR imports ONNX Runtime
    import rapidocr

    # With explicit paths to the packaged models, RapidOCR never downloads one.
    parameters = {
        "Global.log_level": "critical",
        "Det.limit_side_len": _INK_MARGIN_PIXELS,  # the default enlarges a cropped page
        "EngineConfig.onnxruntime.intra_op_num_threads": 2,  # files are parsed in parallel
    }
    directory = Path(rapidocr.__file__).with_name("models")
    for stage in ("Det", "Cls", "Rec"):
        if not (paths := sorted(directory.glob(f"*_{stage.lower()}_*.onnx"))):
            raise MrcError(f"{directory} has no {stage} model. Reinstall rapidocr")
        parameters[f"{stage}.model_path"] = str(paths[-1])
    return rapidocr.RapidOCR(params=parameters)


def _run_rapidocr(image: Any) -> _Recognition:
    texts, boxes = _detect_lines(image)
    if angle := _find_upright_angle(image, boxes):
        texts, boxes = _detect_lines(image.rotate(angle, expand=True))
    if not texts:
        return _Recognition([])
    edges = boxes[:, 1] - boxes[:, 0]
    skew = np.median(np.angle(edges[abs(edges) >= np.median(abs(edges))]))
    lines = [
        OcrLine(" ".join(text.split()), *_get_bounds(corners))
        for text, corners in zip(texts, boxes * np.exp(-1j * skew), strict=True)
        if text.strip()
    ]
    return _Recognition(lines, angle)


def _detect_lines(image: Any) -> tuple[Sequence[str], np.ndarray]:
    """Return each line's text, and its corners as `x + yj`, clockwise from the top left."""
    # The detector misses isolated lines on a mostly blank page, so blank bands are cut out.
    is_ink = find_ink(image)
    rows, columns = _select_near_ink(is_ink.sum(axis=1)), _select_near_ink(is_ink.sum(axis=0))
    if rows.size and columns.size:
        pixels = np.asarray(image)[rows, columns[0] : columns[-1] + 1]
        result = _load_rapidocr()(pixels, use_det=True, use_rec=True)
        if getattr(result, "txts", None):
            corner_ys = np.interp(result.boxes[..., 1], np.arange(len(rows)), rows)
            return result.txts, result.boxes[..., 0] + columns[0] + 1j * corner_ys
    return [], np.empty((0, 4))


def _find_upright_angle(image: Any, boxes: np.ndarray) -> int:
    """Return the anticlockwise rotation in degrees that makes the longest lines upright."""
    angles = []
    for corners in sorted(boxes, key=lambda corners: -abs(corners[2] - corners[0]))[:_SAMPLE_SIZE]:
        crop = image.crop(_get_bounds(corners))
        angle = 90 if crop.height > 1.5 * crop.width else 0
        result = _load_rapidocr()(crop.rotate(angle, expand=True), use_det=False, use_rec=False)
        label, score = result.cls_res[0]  # "0" or "180"
        angles.append(angle + (int(label) if score >= _MIN_ORIENTATION_SCORE else 0))
    return mode(angles) if angles else 0


def _get_bounds(corners: np.ndarray) -> tuple[float, float, float, float]:
    xs, ys = corners.real.tolist(), corners.imag.tolist()
    return min(xs), min(ys), max(xs), max(ys)


def _select_near_ink(ink_counts: np.ndarray) -> np.ndarray:
    """Return the indexes of the pixel rows or columns that are within a margin of ink."""
    window = np.ones(2 * _INK_MARGIN_PIXELS + 1)
    nearby_counts = np.convolve(ink_counts, window)[_INK_MARGIN_PIXELS:-_INK_MARGIN_PIXELS]
    return np.flatnonzero(nearby_counts >= _MAX_SPECK_PIXELS)


def _get_vietnamese_tesseract_version() -> str:
    """Return Tesseract's version, or "" if it or its Vietnamese data is not installed."""
    import pytesseract

    if not which("tesseract") or "vie" not in pytesseract.get_languages():
        return ""
    return str(pytesseract.get_tesseract_version())


def _run_tesseract(image: Any) -> _Recognition:
    import pytesseract

    columns = pytesseract.image_to_data(image, lang="vie", output_type=pytesseract.Output.DICT)
    line_words = defaultdict(list)
    names = ("text", "left", "top", "width", "height", "block_num", "par_num", "line_num")
    for text, left, top, width, height, *line_id in zip(*map(columns.get, names), strict=True):
        if text.strip():
            line_words[*line_id].append((text.strip(), left, top, left + width, top + height))
    lines = []
    for words in line_words.values():
        texts, lefts, tops, rights, bottoms = zip(*words, strict=True)
        lines.append(OcrLine(" ".join(texts), min(lefts), min(tops), max(rights), max(bottoms)))
    return _Recognition(lines)
