import pytest

from mrc_cli import Reader
from mrc_cli.features.windows import WindowConfig
from tests.toys import create_stub_engine, create_wordpiece_tokenizer

TEXT = "The boathouse door code at Northgate is zebra."


@pytest.fixture
def document(tmp_path):
    path = tmp_path / "harbour.txt"
    path.write_text(TEXT)
    return path


def create_reader(margin, **options):
    tokenizer = create_wordpiece_tokenizer(TEXT)
    return Reader(create_stub_engine(tokenizer, "zebra", null=10.0 - margin, **options))


@pytest.mark.parametrize(
    ("question", "margin", "expected"),
    [
        ("What is the boathouse door code?", -5, "zebra"),
        ("What is the harbour code?", -5, "zebra"),  # the title counts
        ("What is the boathouse door code?", -7, None),
        ("What is the garage alarm code?", -1, None),
        ("What is the door code at Northgate?", 5, "zebra"),
        ("What is the door code at SouthGate?", 5, None),
        ("What is the door code? Thanks.", 5, "zebra"),
        ("What is the door code for Visitors?", 5, "zebra"),
        ("What is the boathouse alarm code?", -1, None),
        ("What Is The Door Password?", 5, "zebra"),
    ],
)
def test_term_coverage_and_unknown_names_adjust_abstention(document, question, margin, expected):
    assert create_reader(margin).answer(question, docs=document)["text"] == expected


def test_contexts_runs_and_each_are_not_adjusted(document):
    question = "What is the boathouse door code?"
    run_reader = create_reader(-1, window_config=WindowConfig(384, 128, 96, 20))
    (record,) = create_reader(-1).predict([{"question": question}], docs=document, each=True)
    assert record["prediction"]["text"] is None
    assert run_reader.answer(question, docs=document)["text"] is None
    assert create_reader(-1).answer(question, TEXT, max_passages=1)["text"] is None
