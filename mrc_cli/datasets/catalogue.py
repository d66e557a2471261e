"""The catalogue of named data sets: language, files, official metric, terms and citation."""

from dataclasses import dataclass, field

from mrc_cli.plugins import EntryPointGroup
from mrc_cli.records import Record
from mrc_cli.registry import Registry


@dataclass(frozen=True)
class Dataset:
    """A named data set, built in or registered under the entry point group `mrc_cli.datasets`.

    Attributes:
        name: The name by which a source refers to it.
        lang: The language code of its records.
        metric: The name of its official metric.
        summary: A one-line description for `mrc list`.
        terms: Its licence or terms of use.
        citation: The publication to cite.
        has_unanswerable: Whether it contains unanswerable questions.
        files: The official file names, by split.
        checksums: The known SHA-256 or MD5 hex digests, by file name.
        address: The base URL of `files` or of `archive`.
        archive: The name of the archive that contains `files`, if they are published as one.
        obtain_from: The distributor of a data set that has no `address`.
        family: The directory name shared by data sets that differ only in language.
        bundled: Whether `files` are installed with a package. They are then names in `samples/`,
            or absolute paths in a plug-in.
    """

    name: str
    lang: str
    metric: str
    summary: str
    terms: str = ""
    citation: str = ""
    has_unanswerable: bool = False
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    address: str | None = None
    archive: str | None = None
    obtain_from: str | None = None
    family: str | None = None
    bundled: bool = False

    @property
    def splits(self) -> tuple[str, ...]:
        """The split names."""
        return tuple(self.files)

    @property
    def directory_name(self) -> str:
        """The name of the data set's directory in `MRC_DATA_DIR` and in the cache."""
        return self.family or self.name


def _build_file_names(
    pattern: str, *splits: str, **split_aliases: str
) -> dict[str, tuple[str, ...]]:
    return {split: (pattern.format(split_aliases.get(split, split)),) for split in splits}


_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_PADDLE = "https://bj.bcebos.com/paddlenlp/datasets"
_GITHUB = "https://raw.githubusercontent.com"
_BAIDU_TERMS = "non-commercial research and teaching only"
_LANGUAGES = {"en": "English", "zh": "Chinese", "vi": "Vietnamese"}
_XQUAD_SHA256 = {
    "en": "e4c57d1c9143aaa1c5d265ba5987a65f4e69528d2a98f29d6e75019b10344f29",
    "zh": "691d0b3359bc6b8faa8de931dfdfe21d50a65861ae348e32a0d1a0190b0c8835",
    "vi": "f619a1eb11fb42d3ab0834259e488a65f585447ef6154437bfb7199d85161a04",
}

# Checksums are SHA-256, or MD5 where the publisher provides only that.
_DATASETS = [
    Dataset(
        "cmrc2018",
        "zh",
        "cmrc",
        "CMRC 2018: spans in Chinese Wikipedia",
        "CC BY-SA 4.0",
        "Cui et al. 2019, A Span-Extraction Dataset for Chinese Machine Reading Comprehension",
        files=_build_file_names("cmrc2018_{}.json", "train", "dev", "trial"),
        address=f"{_GITHUB}/ymcui/cmrc2018/c0eb1b6ba219847457e6af3180da722bbeb656af"
        "/squad-style-data",
        checksums={
            "cmrc2018_train.json": (
                "5497aa2f81908e31d6b0e27d99b1f90ab63a8f58fa92fffe5d17cf62eba0c212"
            ),
            "cmrc2018_dev.json": "e9ff74231f05c230c6fa88b84441ee334d97234cbb610991cd94b82db00c7f1f",
            "cmrc2018_trial.json": (
                "f3fae95b57da8e03afb2b57467dd221417060ef4d82db13bf22fc88589f3a6f3"
            ),
        },
    ),
    Dataset(
        "dureader-checklist",
        "zh",
        "dureader-checklist",
        "DuReader-checklist: search questions, some unanswerable, by the skill they test",
        _BAIDU_TERMS,
        "Baidu 2021, the reading task of the Language and Intelligence Challenge",
        has_unanswerable=True,
        files=_build_file_names("{}.json", "train", "dev"),
        address=f"{_PADDLE}/lic2021",
        archive="dureader_checklist.dataset.tar.gz",
        checksums={"dureader_checklist.dataset.tar.gz": "28881033c067c690826a841d2d72a18a"},
    ),
    Dataset(
        "dureader-robust",
        "zh",
        "dureader-checklist",
        "DuReader-robust: search questions that test robustness",
        _BAIDU_TERMS,
        "Tang et al. 2021, DuReader_robust: A Chinese Dataset Towards Evaluating Robustness and "
        "Generalization of Machine Reading Comprehension in Real-World Applications",
        files=_build_file_names("{}.json", "train", "dev", "test"),
        address=_PADDLE,
        archive="dureader_robust-data.tar.gz",
        checksums={"dureader_robust-data.tar.gz": "82f3d191a115ec17808856866787606e"},
    ),
    Dataset(
        "dureader2",
        "zh",
        "dureader2",
        "DuReader 2.0: free-text answers from several web documents",
        "set by Baidu: see github.com/baidu/DuReader, whose code is Apache-2.0",
        "He et al. 2018, DuReader: a Chinese Machine Reading Comprehension Dataset from "
        "Real-world Applications",
        files={s: (f"search.{s}.json", f"zhidao.{s}.json") for s in ("train", "dev", "test")},
        address="https://dataset-bj.cdn.bcebos.com/dureader",
        archive="dureader_raw.zip",
        checksums={"dureader_raw.zip": "dc7658b8cdf4f94b8714d130b7d15196"},
    ),
    Dataset(
        "drcd",
        "zh",
        "cmrc",
        "DRCD: spans in Wikipedia, in traditional Chinese",
        "CC BY-SA 3.0",
        "Shao et al. 2018, DRCD: a Chinese Machine Reading Comprehension Dataset",
        files=_build_file_names("DRCD_{}.json", "train", "dev", "test", train="training"),
        address="https://paddlenlp.bj.bcebos.com/datasets/DRCD",
        checksums={
            "DRCD_training.json": "bbeefc8ad7585ea3e4fef8c677e7643e",
            "DRCD_dev.json": "42c2f2bca84fc36cf65a86563b0540e6",
            "DRCD_test.json": "e36a295c1cb8c6b9fb28015907a42d9e",
        },
    ),
    Dataset(
        "squad",
        "en",
        "squad",
        "SQuAD 1.1: spans in English Wikipedia",
        "CC BY-SA 4.0",
        "Rajpurkar et al. 2016, SQuAD: 100,000+ Questions for Machine Comprehension of Text",
        files=_build_file_names("{}-v1.1.json", "train", "dev"),
        address=_SQUAD,
        checksums={
            "train-v1.1.json": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
            "dev-v1.1.json": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
        },
    ),
    Dataset(
        "squad2",
        "en",
        "squad2",
        "SQuAD 2.0: SQuAD with unanswerable questions",
        "CC BY-SA 4.0",
        "Rajpurkar, Jia and Liang 2018, Know What You Don't Know: Unanswerable Questions for SQuAD",
        has_unanswerable=True,
        files=_build_file_names("{}-v2.0.json", "train", "dev"),
        address=_SQUAD,
        checksums={
            "train-v2.0.json": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
            "dev-v2.0.json": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
        },
    ),
    *(
        Dataset(
            f"xquad-{lang}",
            lang,
            # SQuAD's scorer splits on spaces, which Chinese does not have.
            "mlqa" if lang == "zh" else "squad",
            f"XQuAD: 1,190 questions of SQuAD dev, in {language}",
            "CC BY-SA 4.0",
            "Artetxe, Ruder and Yogatama 2020, On the Cross-lingual Transferability of "
            "Monolingual Representations",
            files={"dev": (f"xquad.{lang}.json",)},
            address="https://github.com/google-deepmind/xquad/raw/master",
            checksums={f"xquad.{lang}.json": _XQUAD_SHA256[lang]},
            family="xquad",
        )
        for lang, language in _LANGUAGES.items()
    ),
    *(
        Dataset(
            f"mlqa-{lang}",
            lang,
            "mlqa",
            f"MLQA: spans in Wikipedia, question and context in {language}",
            "CC BY-SA 3.0",
            "Lewis et al. 2020, MLQA: Evaluating Cross-lingual Extractive Question Answering",
            files=_build_file_names(f"{{}}-context-{lang}-question-{lang}.json", "dev", "test"),
            address="https://dl.fbaipublicfiles.com/MLQA",
            archive="MLQA_V1.zip",
            checksums={
                "MLQA_V1.zip": "246e8089933d13007fe80684d5c5c0713d6834cf8b3b4a0ec7c66f0a0d2baac8"
            },
            family="mlqa",
        )
        for lang, language in _LANGUAGES.items()
    ),
    *(
        Dataset(
            f"bipar-{lang}",
            lang,
            metric,
            f"BiPaR: spans in novels, in {_LANGUAGES[lang]}",
            "CC BY-NC 4.0",
            "Jing, Xiong and Yan 2019, BiPaR: A Bilingual Parallel Dataset for Multilingual and "
            "Cross-lingual Reading Comprehension on Novels",
            files=_build_file_names(
                f"Monolingual_{lang.upper()}_{{}}.json", "train", "dev", "test", dev="valid"
            ),
            address=f"{_GITHUB}/sharejing/BiPaR/f6f01ee166871bf8a9b47afeb5f418f48bc61815"
            f"/Monolingual/{lang.upper()}",
            family="bipar",
        )
        for lang, metric in (("en", "squad"), ("zh", "cmrc"))
    ),
    *(
        Dataset(
            name,
            "vi",
            "viquad",
            summary,
            "signed agreement",
            citation,
            has_unanswerable=name == "viquad",
            files=_build_file_names("{}.json", "train", "dev", "test"),
            obtain_from="the UIT NLP group (University of Information Technology, VNU-HCM)",
        )
        for name, summary, citation in (
            (
                "vinewsqa",
                "ViNewsQA: spans in Vietnamese health news",
                "Nguyen et al. 2022, New Vietnamese Corpus for Machine Reading Comprehension of "
                "Health News Articles",
            ),
            (
                "viquad",
                "UIT-ViQuAD: spans in Vietnamese Wikipedia; 2.0 adds unanswerable questions",
                "Nguyen et al. 2020, A Vietnamese Dataset for Evaluating Machine Reading "
                "Comprehension",
            ),
        )
    ),
    Dataset(
        "ontonotes-zp",
        "zh",
        "zp",
        "OntoNotes 5.0: Chinese zero pronouns, from .onf files in one directory per split",
        "LDC licence",
        "Weischedel et al. 2013, OntoNotes Release 5.0",
        files=dict.fromkeys(["train", "dev", "test"], ()),
        obtain_from="the Linguistic Data Consortium (LDC2013T19)",
    ),
    *(
        Dataset(
            f"sample-{lang}",
            lang,
            metric,
            f"A few questions in {_LANGUAGES[lang]}, for offline trials",
            "part of this package",
            "model-written for this package",
            has_unanswerable=True,
            files=_build_file_names(f"sample-{lang}-{{}}.jsonl", "train", "dev"),
            bundled=True,
        )
        for lang, metric in (("en", "squad2"), ("zh", "cmrc"), ("vi", "viquad"))
    ),
]

CATALOGUE: Registry[Dataset] = Registry(
    "data set",
    {entry.name: entry for entry in _DATASETS},
    EntryPointGroup("mrc_cli.datasets", Dataset),
)

# Any file can have this layout, so it gets the benchmark's metric but not its name.
CHECKLIST_LAYOUT = Dataset(
    "checklist-layout",
    "zh",
    "dureader-checklist",
    "A file in DuReader-checklist's layout",
    has_unanswerable=True,
)
_LAYOUTS = {CHECKLIST_LAYOUT.name: CHECKLIST_LAYOUT}


def get_dataset(record: Record) -> Dataset | None:
    """Return the data set that the record's `dataset` field names, or None if it is unknown."""
    name = record.get("dataset")
    return (_LAYOUTS.get(name) or CATALOGUE.get(name)) if isinstance(name, str) else None


def is_always_answerable(record: Record) -> bool:
    """Return whether the record's data set has no unanswerable questions."""
    dataset = get_dataset(record)
    return dataset is not None and not dataset.has_unanswerable
