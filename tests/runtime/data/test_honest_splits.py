"""A score is not flattered by samples that training has seen, or nearly seen."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dlfc
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import RULE_OF_0_1
from support.command_line import dlfc_command
from support.networks import ROOT

W = "w.safetensors"
NOISE = np.random.default_rng(0).normal(size=(200, 8)).round(3)
COINS = np.random.default_rng(1).integers(0, 2, 200)
WIDE = "network N { input vector(8); dense(128) -> relu -> dense(2) -> softmax }"
CLAIM, DOUBT = "the part that `dlfc train` h", "cannot tell which of its samples"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.dl").write_text(WIDE)


def table(rows=slice(None), name="t.csv", **more):
    frame = pd.DataFrame(NOISE, columns=list("abcdefgh")).assign(y=COINS, **more)
    frame.iloc[rows].to_csv(name, index=False)
    return name


def train(data, *more, net="net.dl", output=W):
    return dlfc_command("train", net, "--data", data, "-o", output, *more)


def evaluate(data, *more, net="net.dl", weights=W):
    result = dlfc_command(
        "eval", net, "--data", data, "--weights", weights, "--format", "json", *more
    )
    return json.loads(result.stdout), result.stderr


def held_out(data, **options):
    """The numbers of the rows of NOISE that are in the test split."""
    program = dlfc.parse(WIDE).program
    test = load_dataset(data, program, target=["y"], tell=print, **options).test
    return {np.abs(NOISE - row).sum(axis=1).argmin() for row in test.arrays()["input"]}


def test_copies_do_not_make_noise_learnable():
    twice = table(np.tile(np.arange(200), 2))
    train(twice, "--target", "y", "--lr", 0.01, "--epochs", 100, "--history", "h.csv")
    last = pd.read_csv("h.csv").iloc[-1]
    assert last["accuracy"] > 0.99 and last["val_accuracy"] < 0.75
    assert evaluate(twice)[0]["accuracy"] < 0.7


def test_copies_stay_together_in_any_order():
    rows = np.concatenate([np.arange(200), np.arange(60), np.zeros(150, int)])
    held = held_out(table(rows))
    assert held == held_out(table(np.random.default_rng(0).permutation(rows)))
    data = load_dataset("t.csv", dlfc.parse(WIDE).program, target=["y"], tell=print)
    assert len(data.test) == np.isin(rows, list(held)).sum() == pytest.approx(82, abs=1)


def test_a_table_of_few_kinds_of_row_keeps_them_all_for_training():
    program = dlfc.parse(WIDE).program
    data = load_dataset(table(np.tile(np.arange(6), 50)), program, target=["y"], tell=print)
    assert len(np.unique(data.train.arrays()["input"], axis=0)) == 6 and len(data.test) == 60


def test_the_split_of_data_without_copies_is_that_of_0_1_0():
    recorded = json.loads((ROOT / "tests/recorded/format-1/held_out.json").read_text())
    assert sorted(held_out(table())) == recorded


def photos(folder, count=30, first=0):
    for number in range(first, first + count):
        path = Path(folder, "ab"[number % 2], f"{number:03}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 256, (4, 4), np.uint8)
        Image.fromarray(pixels).save(path)
    Path("photo.dl").write_text("network P { input image(4, 4, gray); flatten -> dense(2) }")
    return load_dataset(str(Path(folder).parts[0]), dlfc.load("photo.dl").program, tell=print)


def test_copies_of_a_photo_stay_together():
    photos("f")
    for path in list(Path("f").rglob("*.png")):
        shutil.copy(path, path.with_stem(f"{path.stem} - Copy"))
    data = photos("f", 0)
    seen, unseen = (
        {x.tobytes() for x in split.arrays()["input"]} for split in (data.train, data.test)
    )
    assert (len(seen), len(unseen), seen & unseen) == (24, 6, set())


def test_eval_claims_a_held_out_part_only_of_the_training_data():
    train(table(), "--target", "y", "--epochs", 1)
    scores, said = evaluate(table(slice(None, None, -1), "reversed.csv"))
    assert CLAIM in said and DOUBT not in said and scores["unseen"] is True
    pd.read_csv("t.csv").round(2).to_csv("t.csv", index=False)
    for split in ("test", "all"):
        scores, said = evaluate("t.csv", "--split", split)
        assert CLAIM not in said and DOUBT in said and scores["unseen"] is None


@pytest.mark.parametrize("swap", [False, True])
def test_nor_of_photos_that_were_renamed(swap):
    photos("f")
    train("f", "--epochs", 1, net="photo.dl")
    assert CLAIM in evaluate(shutil.copytree("f", "moved"), net="photo.dl")[1]
    paths = sorted(Path("f/a").iterdir())
    renamed = [path.rename(path.with_stem(f"IMG_{path.stem}")) for path in paths]
    for path, name in zip(renamed, paths[::-1], strict=True) if swap else ():
        path.rename(name)
    said = evaluate("f", net="photo.dl")[1]
    assert CLAIM not in said and DOUBT in said


DAYS = pd.date_range("2023-01-01", periods=200)
LATEST = set(range(160, 200))


@pytest.mark.parametrize(
    "dates",
    [
        *(DAYS.strftime(f) for f in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%b %d, %Y")),
        pd.date_range("2023-01-01", periods=200, freq="7min").strftime("%m/%d/%Y %I:%M %p"),
        pd.date_range("2023-01-01", periods=200, freq="s").strftime("%Y-%m-%dT%H:%M:%SZ"),
        *(pd.date_range("2001", periods=200, freq="MS").strftime(f) for f in ("%Y-%m", "%d/%m/%Y")),
        DAYS.strftime("%Y-%m-%d").where(np.arange(200) != 50, ""),
    ],
    ids=lambda dates: dates[0],
)
def test_a_column_of_dates_splits_by_time(dates):
    assert held_out(table(Date=dates)) == LATEST
    assert held_out(table(slice(None, None, -1), Date=dates), ignore=["Date"]) == LATEST


def test_several_series_and_an_index_of_dates():
    shops = np.tile(DAYS[:50], 4)
    assert held_out(table(day=shops)) == {row for row in range(200) if row % 50 >= 40}
    pd.read_csv(table()).set_index(DAYS).to_csv("t.csv")
    assert held_out("t.csv") == LATEST


@pytest.mark.parametrize(
    "column",
    [
        {"joined": np.random.default_rng(0).permutation(DAYS)},
        {"date_of_birth": DAYS},
        {"DOB": DAYS},
    ],
)
def test_other_dates_are_left_out_but_are_no_time_axis(column):
    assert held_out(table(**column)) == held_out(table())


def test_excels_day_numbers_are_dates():
    assert held_out(table(order_date=45_000 + np.arange(200))) == LATEST


def test_the_short_histories_of_many_shops_are_split_by_time():
    assert held_out(table(airborne_date=np.tile(DAYS[:5], 40))) == set(range(4, 200, 5))


def test_a_copy_of_a_late_row_is_not_trained_on():
    pd.read_csv(table(np.arange(200) % 100)).assign(Date=DAYS).to_csv("t.csv", index=False)
    data = dlfc.Data("t.csv", target="y")
    seen, held = (set(map(bytes, data.arrays(part)[0])) for part in ("train", "test"))
    assert (len(seen), len(held), seen & held) == (60, 40, set())
    assert len(data.arrays("all")[0]) == 200


def test_days_that_are_equal_by_chance_are_no_copies():
    weather = pd.DataFrame({"Date": DAYS, "heat": (NOISE[:, 0] * 20).round(), "rain": COINS})
    weather.assign(y=COINS).to_csv("t.csv", index=False)
    assert dlfc.Data("t.csv", target="y").load().test.rows.tolist() == list(range(160, 200))


def test_weights_that_began_on_other_data_make_no_claim():
    train(table(), "--target", "y", "--steps", 1, output="first.safetensors")
    for data, words in ((table(slice(150), "part.csv"), DOUBT), ("t.csv", CLAIM)):
        train(data, "--steps", 1, "--init", "first.safetensors", "--force")
        assert words in evaluate(data)[1]


def test_validation_eval_and_run_follow_the_time_axis():
    walk = table(Date=DAYS, h=np.arange(200.0))
    assert "by `Date`" in train(walk, "--target", "y", "--epochs", 1).stderr
    assert (
        CLAIM
        in evaluate(
            table(
                np.random.default_rng(0).permutation(200),
                "shuffled.csv",
                Date=DAYS,
                h=np.arange(200.0),
            )
        )[1]
    )
    assert dlfc_command("run", "net.dl", walk, "--weights", W).stdout.count("t.csv[") == 200
    session = dlfc.parse(WIDE).compile().training(dlfc.Data(walk, target="y"))
    assert sorted(session.parts[1].arrays()["input"][:, 7]) == list(range(144, 160))


def test_the_option_chooses_the_axis_and_the_weights_remember_it():
    assert held_out(table(Date=DAYS), split_by="random") == held_out(table(), split_by="random")
    assert held_out(table(t=np.arange(200)), ignore=["t"], split_by="t") == LATEST
    train(table(Date=DAYS), "--target", "y", "--epochs", 1, "--split-by", "random")
    assert CLAIM in evaluate("t.csv")[1]
    with pytest.raises(dlfc.Error, match="neither dates nor numbers"):
        held_out(table(t="x"), ignore=["t"], split_by="t")


@pytest.mark.parametrize(
    "names",
    [
        ("seg_train", "seg_test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("TrainSet", "ValSet"),
    ],
)
def test_folders_that_are_named_after_splits(names):
    photos(f"f/{names[0]}", 20)
    data = photos(f"f/{names[1]}", 6, first=20)
    assert (data.classes, len(data.train), len(data.test)) == (("a", "b"), 20, 6)


def test_splits_under_other_names_are_refused_and_trains_are_classes():
    photos("g")
    for name in ("entrenamiento", "prueba"):
        shutil.copytree("g", f"f/{name}")
    with pytest.raises(dlfc.Error, match="unclear whether the classes"):
        photos("f", 0)
    assert load_dataset("f", classes=["entrenamiento", "prueba"]).classes[1] == "prueba"
    shutil.move("f", "h/train")
    assert load_dataset("h").classes[1] == "prueba"
    for old, new in (("a", "freight_train"), ("b", "test_tube")):
        Path("g", old).rename(Path("g", new))
    assert photos("g", 0).classes == ("freight_train", "test_tube")


def test_weights_and_checkpoints_of_0_1_0_keep_their_split():
    """0.1.0 trained these on a table with copies and dates, which it split at random."""
    shutil.copytree(ROOT / "tests/recorded/format-1/dated", ".", dirs_exist_ok=True)
    then, old = json.loads(Path("eval.json").read_text()), ("t.csv", "--ignore", "Date")
    scores, said = evaluate(*old)
    assert (scores["confusion"], scores["loss"]) == (
        then["confusion"],
        pytest.approx(then["loss"], rel=1e-4),
    )
    assert DOUBT in said
    train(*old, "--init", W, "--lr", 0, output="tuned.safetensors")
    assert evaluate(*old, weights="tuned.safetensors")[0]["loss"] == scores["loss"]
    assert "going on" in train(*old, "--resume", "--epochs", 4).stderr
    resumed = dlfc.load("net.dl").compile(W).record
    assert np.array_equal(
        dlfc.Data("t.csv", target="y", ignore="Date").arrays("test", resumed)[1],
        load_dataset("t.csv", target=["y"], ignore=["Date"], rule=RULE_OF_0_1).test.targets,
    )
