import gzip
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

import fastfs
from fastfs import FastfsWarning, InputError

TEXTS = ['"Unclosed, at the café', "Привет мир; the end", 'closed now"', "the the end"]
LABELS = ["a", "a", "b", "b"]
FRAME = pd.DataFrame({"label": LABELS, "text": TEXTS})
LINES = "".join(f"{label}\t{text}\n" for label, text in zip(LABELS, TEXTS, strict=True))


def assert_counts(data, texts, **options):
    vectorizer = CountVectorizer(**options)
    assert_array_equal(data.read().toarray(), vectorizer.fit_transform(texts).toarray())
    assert list(data.feature_names) == list(vectorizer.get_feature_names_out())
    assert data.read().has_sorted_indices
    assert data.read().dtype == np.int32


@given(
    st.lists(st.text("abÉж中_1 .'\n", max_size=30), max_size=6),
    st.integers(1, 3),
    st.sampled_from([1, 2, 0.25]),
    st.sampled_from([None, "english", ["ab"]]),
)
def test_counts_equal_count_vectorizers(texts, ngrams, min_df, stop_words):
    texts = [*texts, "the quick fox", "a quick dog"]
    options = {"min_df": min_df, "stop_words": stop_words}
    data = fastfs.open_text(iter(texts), ngrams=ngrams, **options)
    assert_counts(data, texts, ngram_range=(1, ngrams), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"token_pattern": r"\w*"},
        {"token_pattern": r"\W+|\w+ ?", "stop_words": [" "]},
        {"tokenizer": str.split, "token_pattern": None, "lowercase": False},
    ],
    ids=["empty words", "white space", "function"],
)
def test_a_users_own_words_count_as_in_count_vectorizer(options):
    texts = [*TEXTS, "", "a|\n\n|b \ud800"]
    assert_counts(
        fastfs.open_text(texts, ngrams=3, **options), texts, ngram_range=(1, 3), **options
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("corpus", LINES),
        ("x.txt", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("x.txt.gz", gzip.compress(LINES.encode())),
        ("x.tsv", "Label\tText\n" + LINES),
        ("x.tsv", FRAME.to_csv(sep="\t")),
        ("x.csv", FRAME.to_csv(index=False)),
        ("x.csv", FRAME.to_csv(index=False, sep="\t")),
        ("x.csv", "Survey, 2024\n\n" + FRAME[["text", "label"]].to_csv(index=False, sep=";")),
        ("x.csv", FRAME.to_csv(index=False).replace("at the", "at,1,2\nthe")),
        ("x.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("x.json", FRAME.to_json(orient="records")),
        ("x.txt", FRAME.to_json(orient="records", indent=1)),
        ("x.parquet", FRAME.to_parquet()),
        ("x.csv", FRAME.to_csv(index=False, header=False)),
        ("x.csv", FRAME[["text", "label"]].to_csv(index=False, header=False, sep=";")),
        ("x.txt", "".join(f"{text}\t{label}\n" for label, text in FRAME.to_numpy())),
    ],
    ids=lambda value: "" if len(value) > 10 else value,
)
def test_files_of_documents(saved, name, content):
    data = fastfs.open_text(saved(content, name))
    assert_counts(data, TEXTS)
    assert list(data.annotation(data.label)) == LABELS


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_folder_per_class(saved, tmp_path, packing):
    for number, (label, text) in enumerate(zip(LABELS, TEXTS, strict=True)):
        saved(text.encode("utf-16"), f"corpus/{label}/{number}.txt")
    saved(b"\xff\0", "corpus/a/.DS_Store")
    path = tmp_path / "corpus"
    path = shutil.make_archive(path, packing, tmp_path, "corpus") if packing else path
    with pytest.raises(InputError, match=r"a/0\.txt.*encoding="):
        fastfs.open_text(path)
    data = fastfs.open_text(path, encoding="utf-16")
    assert_counts(data, TEXTS)
    assert list(data.samples["label"]) == LABELS


def test_columns_can_be_named(saved):
    path = saved(FRAME.set_axis(["v1", "v2"], axis=1).assign(v3=1).to_csv(index=False))
    with pytest.raises(InputError, match=r"'v1', 'v2', 'v3'.*text_column"):
        fastfs.open_text(path)
    data = fastfs.open_text(path, text_column="v2", label_column="v1")
    assert_counts(data, TEXTS)
    assert (data.label, list(data.samples.columns)) == ("v1", ["v1", "v3"])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (FRAME.to_csv(index=False, header=False, sep=";", quotechar="'"), {"quotechar": "'"}),
        (FRAME.to_csv(index=False, sep="^"), {"sep": "^"}),
        (LINES.replace("\t", ";"), {"sep": ";", "format": "labelled"}),
        ("From\t2024\n" + LINES, {"skiprows": 1}),
        ('"A title\n' + FRAME.to_csv(index=False) + "end", {"skiprows": [0, 6], "sep": ","}),
        ("Text\n\n" + FRAME.to_csv(index=False), {"header": 1, "sep": ","}),
        (FRAME.to_csv(header=False), {"header": None, "text_column": 2, "label_column": 1}),
        (FRAME.to_csv(header=False), {"header": None, "label_column": 1}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_the_layout_can_be_given(saved, content, options):
    data = fastfs.open_text(saved(content, "x.txt"), **options)
    assert_counts(data, TEXTS)
    assert list(data.annotation(data.label)) == LABELS


@pytest.mark.parametrize("title", ["My corpus\n\n", "My corpus\t\n"])
def test_a_title_is_left_out_with_a_note(saved, title):
    with pytest.warns(FastfsWarning, match="1 line above.*My corpus") as caught:
        data = fastfs.open_text(saved(title + LINES, "x.txt"))
    assert_counts(data, TEXTS)
    assert data.notes == (str(caught[0].message),)


def test_documents_are_not_taken_for_titles_or_headers(saved):
    assert_counts(fastfs.open_text(saved("a\t\n" + LINES, "x.txt")), ["", *TEXTS])
    content = "b,send me a text\n" + FRAME.to_csv(index=False, header=False)
    assert_counts(fastfs.open_text(saved(content)), ["send me a text", *TEXTS])


def test_the_decimal_mark_of_annotations(saved):
    path = saved("text;weight\none two;1,250\nthree;2,500\n")
    assert list(fastfs.open_text(path, decimal=",").samples["weight"]) == [1.25, 2.5]
    path = saved("text;weight\none two;1.250\nthree;2.500\n")
    assert list(fastfs.open_text(path, decimal=".").samples["weight"]) == [1.25, 2.5]


TOPICS = [["grain", "wheat"], ["crude"], [], ["wheat"]]
TAGGED = pd.DataFrame({"id": list("wxyz"), "topics": TOPICS, "text": TEXTS})


@pytest.mark.parametrize(
    ("name", "content", "label_sep"),
    [
        ("x.jsonl", TAGGED.to_json(orient="records", lines=True), None),
        ("x.parquet", TAGGED.to_parquet(), None),
        ("x.csv", TAGGED.to_csv(index=False), None),
        ("x.csv", TAGGED.assign(topics=list(map(np.array, TOPICS))).to_csv(index=False), None),
        ("x.csv", TAGGED.assign(topics=list(map(" | ".join, TOPICS))).to_csv(index=False), "|"),
    ],
    ids=["json", "parquet", "lists", "arrays", "joined"],
)
def test_several_labels_are_lists(saved, name, content, label_sep):
    data = fastfs.open_text(saved(content, name), label_sep=label_sep)
    assert list(data.annotation(data.label)) == TOPICS


def test_indicator_rows_are_not_the_labels_0_and_1(saved):
    path = saved('[{"text": "one", "label": [1, 0, 1]}, {"text": "two", "label": [0, 1, 0]}]', "x")
    assert list(fastfs.open_text(path).samples["label"]) == [["0", "2"], ["1"]]


def test_ranges_are_not_lists(saved):
    data = fastfs.open_text(saved('text,label\none,"[0, 9]"\ntwo,"[10, 19]"\n'))
    assert list(data.samples["label"]) == ["[0, 9]", "[10, 19]"]


def test_words_keep_their_marks():
    data = fastfs.open_text(["हिन्दी भाषा", "cafe\u0301 café"])
    assert list(data.feature_names) == ["café", "भाषा", "हिन्दी"]


def test_scripts_without_spaces_are_remarked_on():
    texts = ["今天天气很好我们去公园散步"]
    with pytest.warns(FastfsWarning, match="tokenizer"):
        fastfs.open_text(texts)
    assert "公 园" in fastfs.open_text(texts, token_pattern=r"\w", ngrams=2).feature_names


def test_documents_are_not_kept(saved):
    path = saved(("a\t" + "word " * 10 + "." * 20_000 + "\n") * 500, "x.txt")
    fastfs.open_text(path)
    tracemalloc.start()
    fastfs.open_text(path, threads=1)  # Each thread holds a few batches.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.txt", "a\tcafé".encode("latin-1"), r"x\.txt.*encoding="),
        ("x.txt", "a\tone\nno tab\n", "Line 2"),
        ("x.txt", "", "no documents"),
        ("x.csv", 'label,text\na,"open\nb,two\n', "stray quote"),
        ("x.csv", "label,text\na,one, two\n", "Line 2.*3 cells"),
        ("x.jsonl", '{"text": "one"}\n{"text": 2}\n', "Line 2"),
        ("x.jsonl", '{"text": "one"}\n{"text\n', "Line 2"),
        ("x.json", '[\n{"text": "one"},\n{"text"]', "Line 3"),
        ("x.json", '{"train": [["one two", "a"]]}', "nests its data under 'train'"),
        ("x.json", '[["one two", "a"]]', "Item 1"),
        ("x.csv", "a;'one; two'\na;three\n", "quotechar"),
    ],
)
def test_bad_files(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        fastfs.open_text(saved(content, name))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (["one", None], {}, "Document 1"),
        (["a b"], {}, "no words"),
        (TEXTS, {"min_df": 9}, "min_df"),
        (TEXTS, {"min_df": 0}, "min_df"),
        (TEXTS, {"ngrams": 0}, "ngrams"),
        (TEXTS, {"stop_words": "french"}, "stop_words"),
        (TEXTS, {"token_pattern": "("}, "token_pattern"),
        (3, {}, "int"),
        (TEXTS, {"sep": "::"}, "one character"),
        (TEXTS, {"skiprows": -1}, "skiprows"),
        (TEXTS, {"header": True}, "header"),
        (TEXTS, {"label_sep": ","}, "needs a label"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(InputError, match=message):
        fastfs.open_text(source, **options)


def test_every_warning_is_kept_in_the_notes(saved):
    path = saved("label,text\nspam,buy now\nSpam,buy more\nham,see you\n")
    with pytest.warns(FastfsWarning, match="Spam") as caught:
        data = fastfs.open_text(path)
    assert data.notes == tuple(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngrams": (1, 3), "stop_words": ["the", "of"], "min_df": 2},
        {"ngrams": (2, 4), "lowercase": False, "threads": 2},
        {"ngrams": (1, 3), "token_pattern": r"(\w+) ?\w", "stop_words": ["th", "t"]},
        {"ngrams": 2, "token_pattern": r"\w*"},
        {"ngrams": (2, 3), "tokenizer": str.split, "min_df": 2},
    ],
)
def test_long_documents_count_the_same_in_pieces(monkeypatch, options):
    random = np.random.default_rng(0)
    words = [
        "The",
        "of",
        "oil",
        "a",
        "ΟΔΟΣ",
        "İzmir",
        "cafe\u0301",
        "हिन्दी",
        "中文",
        "x_1",
        "\ud800",
    ]
    marks = [" ", " ", ".", "'", ", ", "。", "-", "\n", " " * 40]
    documents = [
        "".join(words[w] + marks[m] for w, m in random.integers([11, 9], size=(length, 2)))
        for length in (2, 300, 200, 0, 3, 400)
    ]
    documents += ["." * 100, "z" * 100]
    whole = fastfs.open_text(documents, **options)
    monkeypatch.setattr("fastfs.io.text.counting._SHORTEST_PIECE", 1)
    monkeypatch.setattr("fastfs.io.text.counting._LARGEST_BATCH", 25)
    cut = fastfs.open_text(documents, **options)
    assert list(cut.feature_names) == list(whole.feature_names)
    np.testing.assert_array_equal(cut.read().toarray(), whole.read().toarray())


def test_a_long_document_stays_within_the_budget():
    document = "oil wheat " * 400_000
    fastfs.open_text(["oil wheat"], ngrams=2)
    tracemalloc.start()
    try:
        words = fastfs.open_text([document], ngrams=2, memory="16MB", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert words.read().toarray().tolist() == [[400_000, 400_000, 400_000, 399_999]]
    assert peak < 16e6


def test_a_header_or_a_second_label_is_not_taken_for_text(tmp_path):
    rows = "".join(f"film {n}\tnone\t{'no' if n % 2 else 'yes'}\n" for n in range(10, 20))
    (tmp_path / "dev.tsv").write_text("comments\tbias\tliked\n" + rows)
    with pytest.raises(fastfs.InputError, match="more than one is like a label"):
        fastfs.open_text(tmp_path / "dev.tsv")
    words = fastfs.open_text(tmp_path / "dev.tsv", text_column="comments", label_column="liked")
    assert words.shape == (10, 11)
    assert fastfs.open_text(tmp_path / "dev.tsv", header=None).shape[0] == 11
    (tmp_path / "dev.tsv").write_text("comments\tliked\n" + rows.replace("\tnone", ""))
    with pytest.raises(fastfs.InputError, match="Only the first line"):
        fastfs.open_text(tmp_path / "dev.tsv")
    (tmp_path / "dev.tsv").write_text(rows)
    words = fastfs.open_text(tmp_path / "dev.tsv", header=None, text_column=0, label_column=2)
    assert words.shape == (10, 11)


@pytest.mark.parametrize("headed", [False, True])
@pytest.mark.parametrize(
    "order", ["comments liked", "comments stars", "ref comments liked", "comments liked ref"]
)
def test_text_is_told_from_labels_by_its_contents(tmp_path, order, headed):
    texts = ["good film", "bad plot", "fine cast", "dull story", "great score", "weak ending"]
    columns = {"comments": texts, "liked": ["yes", "no"] * 3, "stars": np.arange(6) / 4}
    frame = pd.DataFrame({**columns, "ref": [f"r{n}" for n in range(6)]})[order.split()]
    path, options = tmp_path / "dev.tsv", {}
    frame.to_csv(path, sep="\t", index=False, header=headed)
    if headed or frame.shape[1] > 2:
        with pytest.raises(fastfs.InputError, match="text_column="):
            fastfs.open_text(path)
        place = order.split().index("comments")
        options = {"text_column": "comments"} if headed else {"text_column": place, "header": None}
    words = fastfs.open_text(path, **options)
    assert (words.shape[0], list(words.feature_names)) == (6, sorted(" ".join(texts).split()))


def test_text_first_beside_an_empty_last_column(tmp_path):
    (tmp_path / "x.tsv").write_text("good film\tNA\t\nbad plot\t1\t\nfine cast\t2.5\t\n")
    words = fastfs.open_text(tmp_path / "x.tsv")
    assert list(words.feature_names) == ["bad", "cast", "film", "fine", "good", "plot"]
    np.testing.assert_array_equal(words.annotation("label"), [np.nan, 1, 2.5])
