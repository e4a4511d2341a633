"""Reading labelled texts and pairs, splitting them, and turning them into ids."""

import csv
import re
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
from dateutil import parser

import dlfc
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ops import PADDING
from dlfc.runtime.data import generated_texts, load_dataset
from dlfc.runtime.data.dataset import ReadOptions
from dlfc.runtime.data.named import read_data
from support.texts import CLASSIFIER, PAIRS, SAMPLES, TIED, write_rows

HEADED = [("text", "label"), *SAMPLES]


def read(path, source=CLASSIFIER, **options):
    """Each sample's texts, and then its class or its value."""
    data = read_data(str(path), ReadOptions(dlfc.parse(source).program, **options))
    columns = [list(each) for each in data.train.arrays().values()]
    if (targets := data.train.targets) is not None:
        columns.append([data.classes[x] if data.classes else x for x in targets.tolist()])
    return list(zip(*columns, strict=True))


def loaded(path, source=CLASSIFIER, **options):
    return load_dataset(str(path), dlfc.parse(source).program, new_encoding=False, **options)


def texts_of(split, tokenizer, name="input"):
    return [tokenizer.decode(row[row != PADDING].tolist()) for row in split.arrays()[name]]


@pytest.mark.parametrize(
    ("name", "rows", "how"),
    [
        ("a.csv", HEADED, {}),
        ("a.csv", SAMPLES, {}),
        ("a.csv", [("v2", "v1", "", ""), *((*row, "", "") for row in SAMPLES)], {}),
        ("a.csv", HEADED, {"delimiter": ";", "encoding": "cp1252"}),
        ("a.csv", [("Our survey",), (), *HEADED, (), ()], {"encoding": "utf-8-sig"}),
        ("a.txt", HEADED, {"delimiter": "\t", "encoding": "utf-16"}),
        ("a.tsv", [row[::-1] for row in SAMPLES], {"delimiter": "\t"}),
        ("Collection", [row[::-1] for row in SAMPLES], {"delimiter": "\t"}),
        ("a.csv", [(n, *row) for n, row in enumerate(SAMPLES)], {}),
        ("a.csv", [("", "Review", "Mood"), *((n, *row) for n, row in enumerate(SAMPLES))], {}),
        (
            "a.csv",
            [
                ("id", "user", "place", "text", "target"),
                *((f"t{n}", f"user{n}", "AB"[n % 2], *row) for n, row in enumerate(SAMPLES)),
            ],
            {},
        ),
    ],
)
def test_the_text_and_the_target_are_found(tmp_path, name, rows, how):
    assert read(write_rows(tmp_path / name, rows, **how)) == SAMPLES


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_have_several_lines_and_any_length(tmp_path, delimiter):
    limit = csv.field_size_limit()
    samples = [
        ('Dear "Sir",\n\nwell, no\n\tthanks', "no"),
        ("word " * 30_000 + "!", "yes"),
        *SAMPLES,
    ]
    path = write_rows(tmp_path / "a.csv", [HEADED[0], *samples], delimiter=delimiter)
    assert read(path) == samples
    assert csv.field_size_limit() == limit


def test_quotation_marks_between_tabs_need_not_be_closed(tmp_path):
    samples = [
        ('"Call me, he said', "no"),
        ('and then "yes"', "yes"),
        ('"A" or "B"', "no"),
        *SAMPLES,
    ]
    (path := tmp_path / "sms.txt").write_text("".join(f"{y}\t{x}\n" for x, y in samples), "utf-8")
    assert read(path) == samples


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"an open mark,no', "a.csv:3 opens a quotation mark"),
        ("one, two,no", "a.csv:3 has 3 cells"),
    ],
)
def test_a_broken_row_is_named(tmp_path, line, message):
    lines = write_rows(tmp_path / "a.csv", HEADED).read_text("utf-8").splitlines()
    (tmp_path / "a.csv").write_text("\n".join([*lines[:2], line, *lines[2:]]), "utf-8")
    with pytest.raises(Error, match=message):
        read(tmp_path / "a.csv")


def test_a_choice_that_is_unclear_is_left_to_the_user(tmp_path):
    rows = [(f"On {text}", text, label, n % 5) for n, (text, label) in enumerate(SAMPLES)]
    path = write_rows(tmp_path / "a.csv", [("title", "story", "mood", "stars"), *rows])
    with pytest.raises(Error, match=r"(?s)`title` and `story`.*--ignore"):
        read(path)
    with pytest.raises(Error, match=r"(?s)`mood` and `stars`.*--target"):
        read(path, ignore=("title",))
    assert read(path, ignore=("title",), target=("stars",)) == [(row[1], row[3]) for row in rows]


def test_a_workbook(tmp_path):
    samples = [("two\tlines,\nof text", "no"), *SAMPLES]
    pd.DataFrame(samples, columns=["Answer", "Mood"]).to_excel(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == samples


def test_under_one_heading_each_line_is_one_text(tmp_path):
    lines = ["Well, no", "Oh, that is good"]
    (tmp_path / "a.csv").write_text("\n".join(["opinion", *lines]), "utf-8")
    assert read(tmp_path / "a.csv", inference=True, trained_on=("opinion",)) == list(zip(lines))


def test_a_classifier_that_lacks_its_pool_is_told_so(tmp_path):
    model = dlfc.parse(CLASSIFIER.replace("global_avgpool;", "")).compile()
    with pytest.raises(Error, match="answers at each step"):
        model.fit(dlfc.Data(write_rows(tmp_path / "a.csv", HEADED)))


def test_a_table_of_ids_stays_one(tmp_path):
    rows = [("a", "b", "kind"), *((n, n + 1, ("cat", "dog")[n % 2]) for n in range(20))]
    data = loaded(write_rows(tmp_path / "a.csv", rows), target=["kind"])
    ids = np.concatenate([split.arrays()["input"] for split in data.splits])
    assert sorted(ids.tolist()) == [[n, n + 1] for n in range(20)]
    assert not data.tokenizers


def test_text_without_labels_says_what_a_classifier_needs(tmp_path):
    (tmp_path / "a.txt").write_text(
        "\n".join(text for text, _ in SAMPLES[::3] * 2).replace(",", ""), "utf-8"
    )
    with pytest.raises(Error, match="no labels"):
        loaded(tmp_path / "a.txt")


def test_class_folders_with_their_own_test_split(tmp_path):
    for number, (text, label) in enumerate(SAMPLES):
        folder = tmp_path / ("test" if number < 6 else "train") / label
        folder.mkdir(parents=True, exist_ok=True)
        encoding = ("utf-8", "utf-8-sig", "utf-16")[number % 3]
        (folder / f"{number}.txt").write_bytes(f"{text}\r\n\r\n".encode(encoding))
    (tmp_path / "train" / "urls.txt").write_text("no sample", "utf-8")
    data = loaded(tmp_path, tokenizer="bpe")
    for split, expected in ((data.test, SAMPLES[:6]), (data.train, SAMPLES[6:])):
        labels = [data.classes[number] for number in split.targets]
        assert set(zip(texts_of(split, data.tokenizers[0]), labels, strict=True)) == set(expected)
    assert len(loaded(tmp_path / "train").test) == round(0.2 * len(SAMPLES[6:]))


def test_splits_are_stratified_keep_copies_together_and_ignore_the_order(tmp_path):
    rows = [*SAMPLES, *SAMPLES[:20]]
    found = []
    for name, order in (("a.csv", rows), ("b.csv", rows[::-1])):
        data = loaded(write_rows(tmp_path / name, order))
        train, test = (set(texts_of(split, data.tokenizers[0])) for split in data.splits)
        assert not train & test
        assert abs(data.test.targets.mean() - 0.5) < 0.15
        found.append(test)
    assert found[0] == found[1]


def test_dated_texts_are_split_by_time_without_copies_across(tmp_path):
    days = [date.fromordinal(730_000 + n).isoformat() for n in range(len(SAMPLES))]
    rows = [(day, *row) for day, row in zip(days, [SAMPLES[-1], *SAMPLES[1:]], strict=True)]
    data = loaded(write_rows(tmp_path / "a.csv", [("date", "text", "mood"), *rows]))
    latest = {text for text, _ in SAMPLES[-len(SAMPLES) // 5 :]}
    assert set(texts_of(data.test, data.tokenizers[0])) == latest
    assert not latest & set(texts_of(data.train, data.tokenizers[0]))


def test_the_tokenizer_knows_only_the_training_split(tmp_path):
    rows = [(f"word{n} again", "ab"[n % 2]) for n in range(50)]
    data = loaded(write_rows(tmp_path / "a.csv", rows), tokenizer="words")
    assert data.tokenizers[0].size == 40 + 2
    assert set(texts_of(data.test, data.tokenizers[0])) == {"<unk> again"}


def test_long_and_empty_texts_are_kept_and_counted(tmp_path, caplog):
    rows = [
        *SAMPLES,
        ("x" * 99, "no"),
        ("y" * 41, "yes"),
        ("z" * 40, "no"),
        ("", "yes"),
        ("hm", ""),
    ]
    data = loaded(write_rows(tmp_path / "a.csv", rows), tokenizer="chars")
    lengths = [(row != PADDING).sum() for each in data.splits for row in each.arrays()["input"]]
    assert (len(lengths), min(lengths), Counter(lengths)[40]) == (len(rows) - 1, 1, 3)
    for said in ("cut 2 of 64 texts to the 40 tokens", "1 empty text", "1 row without a target"):
        assert said in caplog.text


NUMBERS = [(f"{a} plus {b}", str(a + b)) for a in range(5, 12) for b in range(90, 97)]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (NUMBERS, {}),
        ([("question", "answer"), *NUMBERS], {}),
        ([("target", "source"), *(row[::-1] for row in NUMBERS)], {}),
        ([("sum", "words"), *(row[::-1] for row in NUMBERS)], {"target": ("sum",)}),
        ([(*row, "By someone, in 2020") for row in NUMBERS], {"ignore": ("3",)}),
    ],
)
def test_the_columns_of_pairs(tmp_path, rows, options):
    assert read(write_rows(tmp_path / "a.csv", rows), PAIRS, **options) == NUMBERS


def test_a_decoder_is_given_the_start_and_must_name_the_end(tmp_path):
    data = loaded(write_rows(tmp_path / "a.csv", [*NUMBERS, ("big", "123456")]), PAIRS)
    source, target = data.tokenizers
    expected = {x: ("<s>" + y, y + "</s>") for x, y in NUMBERS} | {"big": ("<s>123", "1234")}
    assert source.library.token_to_id("p") is not None
    assert target.library.token_to_id("p") is None
    for split in data.splits:
        given = zip(texts_of(split, source, "x"), texts_of(split, target, "y"), strict=True)
        for (x, y), ids, labels in zip(given, split.arrays()["y"], split.targets, strict=True):
            wanted = expected.get(x, expected["big"])  # its letters are unknown if it is held out
            assert (y, target.decode(labels[ids != PADDING].tolist())) == wanted


def test_inputs_that_share_a_table_share_a_tokenizer(tmp_path):
    source, target = loaded(write_rows(tmp_path / "a.csv", NUMBERS), TIED).tokenizers
    assert source == target
    assert target.decode([target.start, *target.encode("plus 7"), *target.ends]) == "<s>plus 7</s>"


def test_a_source_with_several_translations_stays_in_one_split(tmp_path):
    rows = [(x, y + mark) for x, y in NUMBERS for mark in ("", ".")]
    data = loaded(write_rows(tmp_path / "a.csv", rows), PAIRS)
    train, test = (set(texts_of(split, data.tokenizers[0], "x")) for split in data.splits)
    assert not train & test


def test_a_decoder_that_sees_its_answer_is_refused():
    with pytest.raises(Error, match="attention1"):
        loaded("dates", PAIRS.replace("causal=true", "causal=false"))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("dates", CLASSIFIER),
        ("reviews", PAIRS),
        ("reviews", "network N { input vector(3); dense(2) }"),
    ],
)
def test_a_named_set_says_which_inputs_it_needs(name, source):
    with pytest.raises(Error, match=f"dlfc examples {name}"):
        loaded(name, source)


@pytest.mark.parametrize("make", [generated_texts.reviews, generated_texts.dates])
def test_no_generated_test_sample_is_trained_on(make):
    train, test = make()
    assert not dict(train).keys() & dict(test).keys()
    assert make() == (train, test)


def test_each_spelling_means_its_date():
    train, test = generated_texts.dates()
    assert not {iso for _, iso in train} & {iso for _, iso in test}
    for text, iso in test:
        assert parser.parse(text, dayfirst="." in text, fuzzy=True).date().isoformat() == iso


def test_a_bag_of_words_cannot_judge_the_reviews():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    train, test = generated_texts.reviews()
    bag = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*zip(*train, strict=True))
    assert bag.score(*zip(*test, strict=True)) < 0.55
    for text, verdict in test:
        last = text.partition(" but ")[2]
        is_praise = last[:-1].split()[-1] in generated_texts.PRAISE
        is_negated = bool(re.search(r" (not|never|hardly|far from) ", last))
        assert (verdict == "positive") == (is_praise != is_negated)
