"""Every section of `mrc annotate-stats` against one jieba part-of-speech pass over the same texts.

    python benchmarks/corpus_statistics.py [SOURCE]

SOURCE is cmrc2018:train by default. The command is timed end to end, including start-up.
The pass is timed with its dictionary loaded and its distinct texts in memory.
"""

import subprocess
import sys
import time

from mrc_cli.commands.output import write_rows
from mrc_cli.datasets import load
from mrc_cli.languages.zh import load_tagger
from mrc_cli.records import get_gold_answers, get_texts

MAX_RATIO = 2


def time_call(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main(source="cmrc2018:train"):
    texts = {
        text
        for record in load(source, splits=None)
        for text in (
            record["question"],
            *get_texts(record),
            *(answer["text"] for answer in get_gold_answers(record)),
        )
    }
    jieba_tagger = load_tagger()  # loads the dictionary, and leaves it cached for the command
    command = [sys.executable, "-m", "mrc_cli", "annotate-stats", source]
    command_seconds = time_call(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    )
    tagging_seconds = time_call(lambda: sum(len(jieba_tagger.lcut(text)) for text in texts))
    result = {
        "source": source,
        "distinct_texts": len(texts),
        "all_sections_seconds": round(command_seconds, 1),
        "jieba_pass_seconds": round(tagging_seconds, 1),
        "ratio": round(command_seconds / tagging_seconds, 2),
    }
    write_rows([result])
    return int(command_seconds > MAX_RATIO * tagging_seconds)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
