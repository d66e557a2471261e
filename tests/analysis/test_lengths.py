import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.analysis.lengths import Buckets, get_default_buckets, measure_length


def get_bucket_label(buckets, value):
    return buckets.labels[buckets.find_index(value)]


def test_word_count_excludes_punctuation():
    assert measure_length("Red, green (and blue).", "en") == 4
    assert measure_length("我们在北京学习。", "zh") == 4
    assert measure_length("Sinh viên đọc sách.", "vi") == 3


def test_character_count_ignores_unicode_form():
    assert measure_length(unicodedata.normalize("NFD", " ở Huế"), "vi", "char") == 5


def test_bucket_labels_show_inclusive_ranges():
    assert Buckets((1, 2, 10)).labels == ["0-1", "2", "3-10", ">10"]
    assert get_bucket_label(get_default_buckets("context"), 101) == "101-200"


@given(st.sets(st.integers(0, 30), min_size=1), st.integers(0, 40))
def test_bucket_label_range_contains_value(edges, value):
    label = get_bucket_label(Buckets(tuple(sorted(edges))), value)
    if label.startswith(">"):
        assert value > int(label[1:]) == max(edges)
    else:
        ends = [int(end) for end in label.split("-")]
        assert ends[0] <= value <= ends[-1]
