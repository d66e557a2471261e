"""Conversion of records to tokenised training examples."""

import logging
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mrc_cli.errors import MrcError
from mrc_cli.evaluation.scoring import choose_metric
from mrc_cli.features.subwords import TokenSequence
from mrc_cli.features.windows import Tokenizer, prepare_question
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, get_gold_answers, get_texts, is_labelled, is_unanswerable
from mrc_cli.training.span_matching import find_best_match

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    question: np.ndarray  # token ids
    text: str
    tokens: TokenSequence
    span: tuple[int, int] | None  # first and last token; None when unanswerable or unlabelled
    answers: tuple[str, ...]
    lang: str
    question_text: str = ""  # the output of `prepare_question`
    is_labelled: bool = True
    preferred_span: tuple[int, int] | None = None  # tokens that a crop includes, if they fit

    @property
    def answer_length(self) -> int:
        return self.span[1] - self.span[0] + 1 if self.span else 0


def build_examples(records: list[Record], tokenizer: Tokenizer) -> list[Example]:
    """Label each record with its first gold offset. Skip answerable records that have none."""
    encode = cache(tokenizer.encode)
    examples, skipped_count = [], 0
    for record in records:
        gold, lang = get_gold_answers(record), detect_language(record)
        question_text = prepare_question(record["question"], lang)
        question, texts = tokenizer.tokenize(question_text).ids, get_texts(record)
        answers = tuple(answer["text"] for answer in gold)
        if gold and choose_metric(record).scores_free_text:
            gold = list(filter(None, [find_best_match(list(answers), texts)]))
        record_examples = []
        create_example = partial(Example, question, lang=lang, question_text=question_text)
        if is_unanswerable(record) or not is_labelled(record):
            record_examples = [
                create_example(text, encode(text), None, (), is_labelled=is_labelled(record))
                for text in texts
                if len(encode(text))
            ]
        for answer in gold:
            if answer["start"] is not None and not record_examples:
                text, start = texts[answer.get("document", 0)], answer["start"]
                if span := encode(text).find_token_range(start, start + len(answer["text"])):
                    record_examples = [create_example(text, encode(text), span, answers)]
        if record_examples and len(question):
            examples += record_examples
        else:
            skipped_count += 1
    if not any(example.span or not example.is_labelled for example in examples):
        raise MrcError(
            "no training question has an answer with a valid 'start' offset. "
            "Run `mrc prepare` on --data for the reasons."
        )
    if skipped_count:
        log.info("%s training questions skipped: no valid answer offset", f"{skipped_count:,}")
    return examples
