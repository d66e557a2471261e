"""Reasoning type classification from where the question's words occur in the passage."""

from bisect import bisect_right

from mrc_cli.languages import fold_text, is_word, load_stop_words, segment_words, split_sentences
from mrc_cli.records import Record, get_gold_answers, get_question, get_texts

# Fractions of the question's content words that occur in the answer's sentence.
_MIN_WORD_MATCHING_FRACTION = 0.8
_MIN_PARAPHRASING_FRACTION = 0.4
_STEM_LENGTH = 5
_PRECEDING_SENTENCE_COUNT = 8


def classify_reasoning(record: Record, lang: str) -> str:
    answer = get_gold_answers(record)[0]
    location = _find_answer_offset(answer, get_texts(record))
    if location is None:
        return "ambiguous"
    text, start = location
    spans = split_sentences(text, lang)
    starts = [span[0] for span in spans]
    first = max(bisect_right(starts, start) - 1, 0)
    last = max(bisect_right(starts, start + len(answer["text"].rstrip()) - 1) - 1, first)
    if last > first:
        return "multi-sentence"
    sentence = fold_text(text[slice(*spans[first])])
    nearby_spans = spans[max(first - _PRECEDING_SENTENCE_COUNT, 0) : first + 2]
    nearby_text = fold_text(text[nearby_spans[0][0] : nearby_spans[-1][1]])

    terms = _extract_content_words(get_question(record), lang)
    sentence_matches = sum(term in sentence for term in terms)
    nearby_matches = sum(term in nearby_text for term in terms) - sentence_matches
    if terms and sentence_matches >= _MIN_WORD_MATCHING_FRACTION * len(terms):
        return "word-matching"
    if nearby_matches and nearby_matches >= sentence_matches:
        return "multi-sentence"
    is_paraphrase = terms and sentence_matches >= _MIN_PARAPHRASING_FRACTION * len(terms)
    return "paraphrasing" if is_paraphrase else "single-sentence"


def _find_answer_offset(answer: Record, texts: list[str]) -> tuple[str, int] | None:
    """Return the text that contains the answer, and the answer's offset in it."""
    if not answer["text"].strip():
        return None
    for text in texts:
        if answer.get("start") is not None and text.startswith(answer["text"], answer["start"]):
            return text, answer["start"]
    matching_texts = (text for text in texts if answer["text"] in text)
    return next(((text, text.index(answer["text"])) for text in matching_texts), None)


def _extract_content_words(question: str, lang: str) -> set[str]:
    """Return content words to match as substrings, so that the passage need not be segmented."""
    words = (fold_text(question[start:end]) for start, end in segment_words(question, lang))
    content_words = {word for word in words if is_word(word) and word not in load_stop_words(lang)}
    return {word[:_STEM_LENGTH] for word in content_words} if lang == "en" else content_words
