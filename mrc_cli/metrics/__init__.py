"""The metric registry. Each module implements one official scorer. See docs/metrics.md."""

from mrc_cli.plugins import EntryPointGroup
from mrc_cli.registry import Lazy, Registry

METRICS: Registry[Lazy] = Registry(
    "metric",
    {
        "squad": Lazy(
            "mrc_cli.metrics.squad:Squad", "EM and F1 over English words, as in SQuAD 1.1"
        ),
        "squad2": Lazy(
            "mrc_cli.metrics.squad2:Squad2",
            "EM and F1 with unanswerable questions, as in SQuAD 2.0",
        ),
        "cmrc": Lazy(
            "mrc_cli.metrics.cmrc:Cmrc", "EM and F1 over Chinese characters, as in CMRC 2018"
        ),
        "dureader-checklist": Lazy(
            "mrc_cli.metrics.dureader_checklist:DureaderChecklist",
            "EM and F1 over Chinese characters, as in DuReader-checklist and DuReader-robust",
        ),
        "mlqa": Lazy(
            "mrc_cli.metrics.mlqa:Mlqa", "EM and F1 by the context's language, as in MLQA"
        ),
        "viquad": Lazy(
            "mrc_cli.metrics.viquad:Viquad",
            "EM and F1 over Vietnamese syllables, for UIT-ViQuAD and ViNewsQA",
        ),
        "dureader2": Lazy(
            "mrc_cli.metrics.dureader2:Dureader2",
            "ROUGE-L and BLEU-4 over characters, as in DuReader 2.0",
        ),
        "zp": Lazy(
            "mrc_cli.metrics.zp:Zp", "Precision, recall and F of zero pronouns' antecedents"
        ),
    },
    EntryPointGroup("mrc_cli.metrics", Lazy),
)
