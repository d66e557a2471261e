"""The fuzzer's seed corpus: a valid sample of every layout."""

EN, ZH, VI = (
    "The key is in the blue drawer. It is old.",
    "小李买了苹果，吃起来很甜。",
    "Chợ mở ở Huế.",
)
QUERY = {"question": "Where is the key?", "context": EN}
RECORDS = [
    {
        "id": "a",
        **QUERY,
        "answers": [{"text": "blue drawer", "start": 18, "annotator": "x"}, {"text": None}],
        "prediction": {"text": "drawer", "start": 23, "end": 29, "confidence": 0.5},
        "topic": ["x", "y"],
    },
    {
        "id": "b",
        "question": "谁买了苹果？",
        "documents": [{"title": "一", "text": ZH}, "下雨了。"],
        "answers": [{"text": "小李", "start": 0, "document": 0}, {"text": "下雨", "start": 0}],
        "prediction": {"text": "下雨", "start": 0, "end": 2, "document": 1},
    },
    {"id": "c", "question": "Ở đâu?", "context": VI, "answers": ["Huế", "ở Huế"], "split": "dev"},
    {"id": "d", **QUERY, "answers": {"text": ["old"], "answer_start": [37]}, "prediction": "old"},
]
GAPS = [
    {
        "id": "a",
        "context": ZH,
        "gap": 7,
        "candidates": [{"start": 0, "end": 2}, {"start": 4, "end": 6, "text": "苹果"}],
        "answers": [{"text": "苹果", "start": 4}],
        "prediction": {"text": "小李", "start": 0, "attention": [{"text": "小李", "hops": [1.0]}]},
    },
    {"id": "b", "context": "小李来了。<ZP>很高兴。", "answers": [{"text": "小李", "start": 0}]},
    {"id": "c", "context": "老师来了，<ZP>坐下，<ZP>说话。"},
]

_QUESTION = {"id": "a", "question": "Where?", "answers": [{"text": "old", "answer_start": 37}]}
_IMPOSSIBLE = {"id": "b", "question": "Who?", "answers": [], "is_impossible": True}
_CHINESE = {"id": "0" * 32, "question": "谁？", "answers": [{"text": "小李", "answer_start": 0}]}
_SPAN = {"start": 18, "end": 22, "text": "blue", "labels": ["Answer"]}
_RESULTS = [{"value": _SPAN}, {"from_name": "topic", "value": {"choices": ["x"]}}]
_DETECTED = [{"text": "old", "char_spans": [[37, 39]]}]

# Each entry lists the JSON values of one file.
LAYOUTS = {
    "squad": [
        {
            "version": "v2.0",
            "data": [
                {"title": "T", "paragraphs": [{"context": EN, "qas": [_QUESTION, _IMPOSSIBLE]}]}
            ],
        }
    ],
    "dureader-robust": [{"data": [{"paragraphs": [{"context": ZH, "qas": [_CHINESE]}]}]}],
    "cmrc": [
        [
            {
                "context_text": ZH,
                "qas": [
                    {"query_id": "DEV_0_QUERY_0", "query_text": "谁？", "answers": ["小李", 1.0]}
                ],
            }
        ]
    ],
    "dureader2": [
        {
            "question_id": 1,
            "question": "谁？",
            "question_type": "ENTITY",
            "documents": [{"title": "一", "paragraphs": [ZH, "下雨了。"]}],
            "answers": ["是小李", "小李"],
        }
    ],
    "mrqa": [
        {"header": {"dataset": "x"}},
        {
            "context": EN,
            "qas": [
                {"qid": "a", "question": "How?", "answers": ["old"], "detected_answers": _DETECTED}
            ],
        },
    ],
    "label-studio": [
        [{"id": 1, "data": QUERY, "annotations": [{"completed_by": {"id": 1}, "result": _RESULTS}]}]
    ],
    "label-studio-min": [
        [{"id": 1, **QUERY, "annotation_id": n, "annotator": n, "label": [_SPAN]} for n in (1, 2)]
    ],
    "columns": [{"question": {"0": "Where?"}, "context": {"0": EN}, "answer": {"0": "old"}}],
    "exported-table": [[{"Question": "Where?", "Context": EN, "Answer 1": "old", "Answer 2": 3}]],
}
SUBMISSIONS = [
    [{"a": "drawer", "b": "no answer", "c": None}],
    [[{"id": "a", "prediction_text": "drawer"}, {"id": "b", "prediction_text": ""}]],
    [{"question_id": "a", "answers": ["drawer"]}, {"question_id": "b", "answers": []}],
]
TABLES = [
    [
        ["ID", "Question", "Context", "Answer", "answer_start", "is_impossible"],
        ["a", "Where?", EN, "blue drawer", 18, False],
        ["b", "谁？", ZH, "小李", 0, False],
        ["c", "Ai?", f'"{VI}",\n{VI}', "", "", True],
    ],
    [
        ["Title"],
        ["question", "context", "answers", "prediction", "prediction_confidence", "topic"],
        ["Where?", EN, '[{"text": "old", "start": 37}]', "old", 0.5, "['x' 'y']"],
        ["When?", "In 2024.", 2024, "", 0.9, ""],
    ],
    [
        ["id", "question", "text", "annotation_id", "annotator", "label"],
        [1, "Where?", EN, 1, 1, '[{"start": 18, "end": 22, "labels": ["A"]}]'],
        [1, "Where?", EN, 2, 2, "unanswerable"],
    ],
]
GAP_TABLES = [
    [["context", "gap", "candidates", "answer"], [ZH, 7, '[{"start": 4, "end": 6}]', "苹果"]],
    [["context", "answer"], ["小李来了。<ZP>很高兴。", "小李"]],
]
VECTORS = "4 2\nthe 1 2\n. . . 7 7\nthư 0.5 -2e-1\nviện 4 0\n".encode()
DOCUMENTS = [{"title": "a", "text": EN}, {"title": 2, "text": "老师来了。老师坐下。"}]
