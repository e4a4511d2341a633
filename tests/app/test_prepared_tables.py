"""A table as people bring it trains well, and everything afterwards takes its raw values."""

import copy
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dlfc
from support.command_line import dlfc_command
from support.networks import ROOT, network

CASES, W = ROOT / "tests" / "recorded" / "tables", "w.safetensors"
TWO, BRIEFLY = CASES / "two.dl", ("--steps", 2)
HOUSES = "input vector(6); hidden: dense(16) -> relu -> head: dense(1)"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.dl").write_text(f"network N {{ {HOUSES} }}")


def houses(rows=200):
    generator = np.random.default_rng(0)
    area, town = generator.normal(1500, 400, rows).round(), generator.integers(0, 3, rows)
    return pd.DataFrame(
        {
            "HouseId": np.arange(rows) + 9000,
            "owner": [f"Müller, No. {row}" for row in range(rows)],
            "area": np.where(np.arange(rows) % 17 == 3, np.nan, area),
            "town": np.array(["east", "north", "Zürich"])[town],
            "year": generator.integers(1950, 2020, rows),
            "rate": generator.normal(0.03, 0.002, rows).round(5),
            "price": (200 * area + 90_000 * town + generator.normal(0, 3000, rows)).round(),
        }
    )


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return name


def train(net, data, *more, status=0):
    return dlfc_command("train", net, "--data", data, "-o", W, *more, status=status)


def trained(frame=None, **options):
    model = network(HOUSES).compile()
    data = dlfc.Data(saved(houses() if frame is None else frame), target="price")
    model.fit(data, **(options or {"steps": 2}))
    return model


def columns(frame, **options):
    return dlfc.Data(saved(frame.assign(y=0)), target="y", **options).columns


def test_the_encoding_and_the_scaling_are_scikit_learns():
    frame, model = houses(), network(HOUSES).compile()
    session = model.training(dlfc.Data(saved(frame), target="price"), validation=0)
    rows, numbers = frame.iloc[session.data.train.rows], ["area", "year", "rate"]
    pipeline = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(), ["town"]),
    )
    expected = pipeline.fit_transform(rows)[:, [0, 3, 4, 5, 1, 2]]
    np.testing.assert_allclose(session.loop.train.arrays()["input"], expected, atol=1e-5)
    targets = StandardScaler().fit_transform(rows[["price"]])[:, 0]
    np.testing.assert_allclose(session.loop.train.targets, targets, atol=1e-5)


def test_nothing_about_the_test_rows_reaches_the_weights():
    frame = houses().assign(
        sold=pd.date_range("2020-01-01", periods=200)
    )  # the last 40 are held out
    trained(frame).save(W)
    frame.loc[160:, ["area", "town", "year", "price"]] = [np.nan, "west", 10**6, -1.0]
    trained(frame).save("other.safetensors")
    assert Path(W).read_bytes() == Path("other.safetensors").read_bytes()
    frame.loc[0, "year"] = 10**6
    assert trained(frame).record.input_scaling != trained(houses()).record.input_scaling


def test_prices_are_learned_with_default_settings_and_not_without_scaling():
    def r2():
        shown = dlfc_command(
            "eval", "net.dl", "--data", "t.csv", "--weights", W, "--format", "json"
        )
        return json.loads(shown.stdout)["r2"]

    train("net.dl", saved(houses()), "--target", "price")
    assert r2() > 0.9
    train("net.dl", "t.csv", "--target", "price", "--no-scaling", "--force", "--epochs", 100)
    assert r2() < 0.5


def test_every_way_to_run_takes_raw_values_and_answers_in_the_targets_units():
    frame, model = houses(), trained(epochs=60, lr=0.01)
    model.save(W)
    model.export("net.onnx")
    expected = model(frame[frame.columns[::-1]])
    assert np.median(np.abs(expected[:, 0] / frame["price"] - 1)) < 0.03
    encoded = pd.get_dummies(frame[["area", "town", "year", "rate"]], prefix_sep="=", dtype=float)
    metadata = {each.key: each.value for each in onnx.load("net.onnx").metadata_props}
    x = encoded[json.loads(metadata["dlfc.features"])].to_numpy(np.float32)
    fill = json.loads(metadata["dlfc.encoding"])["columns"][0]["fill"]
    dlfc.load("net.onnx").save_source("back.dl")
    net = dlfc.load("net.dl")
    for found in (
        model(x),
        copy.deepcopy(model)(frame),
        onnxruntime.InferenceSession("net.onnx").run(None, {"input": np.nan_to_num(x, nan=fill)})[
            0
        ],
        net.compile(W, optimize=False).activations(frame)["head"],
        net.compile(W, backend="onnxruntime")(frame),
        dlfc.load("net.onnx").compile()(frame),
        dlfc.load("back.dl").compile("back.safetensors").run("t.csv").values.popitem()[1],
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4)
    error = np.sqrt(np.mean((expected[:, 0] - frame["price"]) ** 2))
    assert model.evaluate(frame, frame["price"]).rmse == pytest.approx(error, rel=1e-4)


def test_run_carries_the_id_and_goes_on_past_a_new_category():
    trained().save(W)
    frame = houses(3).drop(columns="price").assign(town=["EAST", "west", "east"], HouseId="007")
    shown = dlfc_command("run", "net.dl", saved(frame), "--weights", W, "-o", "out.csv")
    assert "never saw `west` in `town`" in shown.stderr and "in 1 row" in shown.stderr
    results = pd.read_csv("out.csv", dtype={"HouseId": str})
    assert (list(results), list(results["HouseId"])) == (
        ["sample", "HouseId", "price"],
        ["007"] * 3,
    )
    saved(frame.assign(year="old"))
    refused = dlfc_command("run", "net.dl", "t.csv", "--weights", W, status=1).stderr
    assert "t.csv:2: column 5 (`year`) holds `old`" in refused


def test_only_weights_with_a_preparation_are_format_2():
    def version():
        with safe_open(W, "numpy") as file:
            return file.metadata()["dlfc.format"]

    trained().save(W)
    assert version() == "2"
    network(HOUSES).compile(load_file(W)).save(W)
    assert version() == "1"


def test_format_1_weights_get_no_preparation():
    weights, frame = dict(network(HOUSES).compile().weights), houses()
    frame = frame.assign(owner=1, town=2, area=frame["area"].fillna(0))
    names = {"dlfc.columns": json.dumps(list(frame)[:6]), "dlfc.loss": "squared_error"}
    save_file(weights, W, {"dlfc.format": "1", **names})
    model, bare = (network(HOUSES).compile(each) for each in (W, weights))
    assert np.array_equal(*model.run(saved(frame)).values.values(), bare(frame.to_numpy()[:, :6]))
    model.fit(dlfc.Data("t.csv", target="price"), steps=1)
    assert not (model.record.encoding or model.record.input_scaling or model.record.target_scaling)


@pytest.mark.parametrize(
    ("body", "options", "scaled"),
    [
        (HOUSES.replace("; ", "; batchnorm -> "), {}, (False, True)),
        (f"{HOUSES} -> rescale(1000)", {}, (True, False)),
        (HOUSES, {"weights": W}, (False, False)),
        (HOUSES, {"weights": W, "reset": "head"}, (False, True)),
        (HOUSES, {"weights": W, "reset": "hidden"}, (True, False)),
    ],
)
def test_scaling_is_left_to_a_network_or_to_weights_that_have_their_own(body, options, scaled):
    save_file(dict(network(HOUSES).compile().weights), W)
    model = network(body).compile(**options)
    model.fit(dlfc.Data(saved(houses()), target="price"), steps=1)
    assert (bool(model.record.input_scaling), bool(model.record.target_scaling)) == scaled


def test_an_autoencoder_gives_back_the_tables_units():
    x, model = load_wine().data, network("input vector(13); dense(13)").compile()
    model.fit(dlfc.Data(saved(pd.DataFrame(x).add_prefix("x"))), epochs=300, lr=0.02)
    assert np.abs((model(x) - x) / x.std(axis=0)).mean() < 0.05
    assert model.evaluate(x).loss == pytest.approx(np.mean((model(x) - x) ** 2), rel=1e-3)


def test_resuming_keeps_the_preparation_and_the_bits():
    given = (saved(houses()), "--target", "price", "--fill", "area=0")
    train("net.dl", *given, "--epochs", 4)
    unbroken = Path(W).read_bytes()
    train("net.dl", *given, "--epochs", 2, "--force")
    for other in (("--fill", "area=1"), ("--categorical", "year"), ("--no-scaling",)):
        assert "were trained with" in train("net.dl", "t.csv", "--resume", *other, status=1).stderr
    train("net.dl", *given, "--epochs", 4, "--resume")
    assert Path(W).read_bytes() == unbroken


def test_a_data_frame_is_prepared_as_its_file_would_be():
    frame, model = houses(), network(HOUSES.replace("(1)", "(2)")).compile()
    x, labels = frame.drop(columns="price"), np.where(frame["price"] > 4e5, "high", "low")
    history = model.fit(
        x[:150], labels[:150], validation=(x[150:], labels[150:]), epochs=40, lr=0.01
    )
    assert (model.columns, model.classes) == (("area", "town", "year", "rate"), ("high", "low"))
    assert model.evaluate(x[150:], labels[150:]).accuracy == history["val_accuracy"][-1] > 0.85


def test_neighbours_are_found_among_standardized_values():
    data = dlfc.Data(saved(load_wine(as_frame=True).frame), target="target")
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(*data.arrays("train"))
    assert dlfc.knn(data, 1).accuracy == pytest.approx(peer.score(*data.arrays("test")))
    assert dlfc.knn(data, 1, scaling=False).accuracy < 0.85


def test_which_columns_are_left_out():
    count = np.arange(60)
    kept = {"x": count + 1, "year": count + 1960, "lipid": count % 7, "price index": count}
    ids = dict.fromkeys(("", "ID", "PassengerId", "row_id", "userid", "Serial No."), count)
    ticket = [f"PC {n}" if n % 4 == 0 else str(n) for n in count]
    frame = pd.DataFrame(kept | ids).assign(ticket=ticket, name=[f"n{n}" for n in count], empty="")
    assert columns(frame) == tuple(kept)
    chosen = columns(frame, keep="id", ignore=["x", "year"], categorical="lipid")
    assert chosen == (*(f"lipid={n}" for n in range(7)), "price index", "ID")


def test_rows_that_differ_only_in_their_ids_are_copies():
    frame = pd.concat([houses(), houses()]).assign(HouseId=range(400), owner=None)
    data = dlfc.Data(saved(frame), target="price")
    seen, held = (set(data.arrays(part)[1]) for part in ("train", "test"))
    assert len(held) == 40 and not seen & held


def test_text_that_comes_late_or_among_numbers_is_a_category():
    frame = pd.DataFrame({"a": np.arange(60_000) / 7, "rooms": ["1", "2.0"] * 29_990 + ["3+"] * 20})
    assert columns(frame) == ("a", "rooms=1", "rooms=2", "rooms=3+")


def test_rare_categories_share_an_input():
    cities = [f"c{n % 300}" for n in range(900)] + ["big"] * 100
    found = columns(pd.DataFrame({"city": cities, "a": range(1000)}))
    assert (len(found), found[0], found[-2]) == (65, "city=big", "city=(other)")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_table_of_text_alone(header, separator):
    frame = houses(40).assign(size=["s", "m"] * 20, y=["no"] * 20 + ["yes"] * 20)
    frame[["town", "size", "y"]].to_csv("t.csv", index=False, header=header, sep=separator)
    x, y = dlfc.Data("t.csv", target="y" if header else 3).arrays("all")
    assert (x.shape, x.sum(), y.sum()) == ((40, 5), 80, 20)


def test_one_row_of_categories_is_a_sample_and_not_headings():
    Path("t.csv").write_text("x,a,u\nz,b,v\n" * 10)
    model = network("input vector(4); dense(2)").compile()
    model.fit(dlfc.Data("t.csv", target=1), steps=1)
    Path("new.test").write_text("x,a,u\nz,b,v\n")
    expected = model(np.array([[1, 0, 1, 0], [0, 1, 0, 1]]))
    assert np.array_equal(*model.run("new.test").values.values(), expected)
    assert np.array_equal(model(pd.read_csv("new.test", header=None)), expected)


def test_a_data_frame_gives_what_its_file_gives_although_pandas_loses_none_and_na():
    model = trained(houses().assign(town=["None", "NA", "none", "brick"] * 50))
    frame = pd.read_csv("t.csv")
    assert np.array_equal(*model.run("t.csv").values.values(), model(frame))
    assert model.evaluate(frame).loss == model.evaluate(frame, frame["price"]).loss


@pytest.mark.parametrize(
    ("top", "separator", "bottom"),
    [
        ("Land,2018,2019,2020\n", ",", ""),
        ("Land,a,b,2020\n,-,-,-\n", ",", "Total,45,90,135\n"),
        ('"a" "b" "y"\n', " ", ""),
    ],
)
def test_years_as_headings_a_row_of_totals_and_the_table_that_r_writes(top, separator, bottom):
    rows = (separator.join([f'"r{n}"', str(n), str(2 * n), f"{3 * n}\n"]) for n in range(10))
    Path("t.csv").write_text(top + "".join(rows) + bottom)
    x, y = dlfc.Data("t.csv", target="y" if separator == " " else "2020").arrays("all")
    assert (x.shape, x.sum(), y.sum()) == ((10, 2), 135, 135)


def test_prices_are_learned_behind_a_last_relu():
    model, data = network(f"{HOUSES} -> relu").compile(), dlfc.Data(saved(houses()), target="price")
    model.fit(data)
    assert model.evaluate(data).r2 > 0.9


def test_a_first_row_without_numbers_is_a_sample():
    Path("t.csv").write_text("town,a,y\neast,,x\n" + "east,1,x\nwest,2,z\n" * 5)
    assert len(dlfc.Data("t.csv", target="y").arrays("all")[0]) == 11


@pytest.mark.parametrize(("names", "kept"), [(["elm", "NA", "?"], 10), (["EU", "NA", ""], 20)])
def test_rows_without_a_target_are_left_out_and_counted(names, kept, caplog):
    data = dlfc.Data(saved(pd.DataFrame({"a": range(30), "y": names * 10})), target="y")
    assert len(data.arrays("all")[1]) == kept
    assert f"left out {30 - kept} rows without a target" in caplog.text
    assert dlfc.cluster(data, 2).samples[-1] == ("27" if kept == 10 else "28")


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx"])
def test_what_excel_saves_gives_the_same_samples(form):
    frame = houses().assign(sold=pd.date_range("2020-01-01", periods=200))
    name = "other.xlsx" if form == "xlsx" else "other.csv"
    if form == "xlsx":
        frame.to_excel(name, index=False, startrow=2, startcol=1)
    else:
        frame.to_csv(name, index=False, encoding=form, sep=";", decimal=",")
    clean, other = (dlfc.Data(each, target="price") for each in (saved(frame), name))
    assert other.columns == clean.columns
    np.testing.assert_equal(other.arrays("test"), clean.arrays("test"))


def test_a_damaged_workbook_is_a_clear_error():
    houses().to_excel("t.xlsx")
    Path("t.xlsx").write_bytes(Path("t.xlsx").read_bytes()[:3000])
    assert "not an Excel workbook" in train("net.dl", "t.xlsx", status=1).stderr


@pytest.mark.parametrize(
    ("name", "options", "words", "classes"),
    [
        ("gaps.csv", "kind", ["a          2", "b          1"], ["ash", "elm"]),
        ("id.csv", "kind", ["left out: it is an id"], ["ash", "elm"]),
        ("aligned.data", "3", [], ["0", "1"]),
        ("labels_2_4.csv", "kind", ["The labels 2 and 4"], ["2", "4"]),
        ("quoted_labels.csv", "3", [], ["-1", "1"]),
        ("signs.csv", "kind", [], ["<=30cm", ">30cm"]),
        ("no_headings_id.csv", "4 --ignore 1", [], ["ash", "elm"]),
    ],
)
def test_eval_and_run_take_what_train_took(name, options, words, classes):
    shown = train(TWO, CASES / name, "--target", *options.split(), *BRIEFLY).stderr
    assert all(each in shown for each in words) and "note:" not in shown
    scored = dlfc_command("eval", TWO, "--data", CASES / name, "--weights", W, "--split", "all")
    assert "20 (all)" in scored.stdout
    dlfc_command("run", TWO, CASES / name, "--weights", W, "-o", "out.csv")
    results = pd.read_csv("out.csv")
    assert (len(results), [each.lstrip("'") for each in list(results)[-2:]]) == (20, classes)


def test_the_wrong_width_is_one_error_with_the_table_and_the_line():
    shown = train(TWO, CASES / "text_columns.csv", "--target", "kind", status=1).stderr
    assert all(x in shown for x in ("one-hot: n and s", "dry and wet", "`input vector(6)`"))


def test_a_file_without_headings_may_also_lack_its_target_or_its_id():
    train(TWO, CASES / "no_headings_id.csv", "--target", 4, "--ignore", 1, *BRIEFLY)
    frame, model = pd.read_csv(CASES / "no_headings_id.csv", header=None), dlfc.load(TWO).compile(W)
    for kept in ([0, 1, 2], [1, 2]):
        frame[kept].to_csv("t.csv", header=False, index=False)
        assert np.array_equal(*model.run("t.csv").values.values(), model(frame[[1, 2]].to_numpy()))


def test_labels_are_renumbered_only_where_they_do_not_fit():
    x, labels = np.linspace(-1, 1, 40)[:, None], np.repeat([-1, 4], 20)
    for ending in ("dense(2)", "dense(1) -> sigmoid"):
        model = network(f"input vector(1); {ending}").compile()
        model.fit(x, labels, steps=200, lr=0.1)
        model.classes = ["low", "high"]
        model.save(W, force=True)
        loaded = network(f"input vector(1); {ending}").compile(W)
        assert loaded.evaluate(x[25:], labels[25:]).confusion.tolist() == [[0, 0], [0, 15]]
        with pytest.raises(dlfc.Error, match="not trained on the labels 0 and 5"):
            loaded.evaluate(x, labels + 1)
    for ending, values in (("dense(5)", np.abs(labels)), ("dense(1)", labels)):
        model = network(f"input vector(1); {ending}").compile()
        model.fit(dlfc.Data(saved(pd.DataFrame({"x": x[:, 0], "y": values})), target="y"), steps=1)
        assert model.record.labels is None
