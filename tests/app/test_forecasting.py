"""A table with a `sequence` input is cut into windows, and forecast in its own units."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import dlfc
from support.command_line import dlfc_command
from support.networks import ROOT, network

W = "w.safetensors"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forecaster(length, features, outputs, body="flatten", **options):
    source = f"input sequence({length}, {features}); {body} -> head: dense({outputs})"
    return network(source).compile(threads=1, **options)


def weather(rows=120, step="D"):
    """`load` has a trend, and `wind` has none."""
    random, t = np.random.default_rng(0), np.arange(rows)
    return pd.DataFrame(
        {
            "date": pd.date_range("2021-01-04", periods=rows, freq=step),
            "wind": (5 + 2 * np.sin(t * np.pi / 2)).round(2),
            "load": (900 + 3 * t + random.normal(0, 1, rows)).round(2),
        }
    )


def saved(frame, name="series.csv"):
    frame.to_csv(name, index=False)
    return name


def windows(model, data, split="all"):
    model.fit(data, steps=1)
    return data.arrays(split, model.record)


@pytest.mark.parametrize("seed", range(25))
def test_no_window_leaks_into_an_earlier_part_or_crosses_a_hole(seed):
    """Each row holds its own day's number, so a sample says which days it reads and forecasts."""
    random = np.random.default_rng(seed)
    length, horizon, rows = random.integers(1, 12), random.integers(1, 9), random.integers(150, 400)
    steps = random.choice([1, horizon])
    days = np.delete(np.arange(rows), random.choice(rows, random.integers(0, 4)))
    days = [days, days[::-1], random.permutation(days)][seed % 3]
    frame = pd.DataFrame({"date": np.datetime64("2020-01-01") + days, "x": days})
    data = dlfc.Data(saved(frame), horizon=horizon)
    limit = {"limit": 90} if seed % 4 == 0 else {}
    session = forecaster(length, 1, steps).training(data, validation=0.2, **limit)
    parts = [*session.parts, session.data.test]
    read = [part.arrays()["input"][..., 0] for part in parts]
    forecast = [np.asarray(part.targets) for part in parts]
    for x, y in zip(read, forecast, strict=True):
        assert (np.diff(x) == 1).all()
        assert (y == x[:, -1:] + np.arange(1, horizon + 1)[-steps:]).all()
    assert forecast[0].max() < forecast[1].min()
    assert forecast[1].max() < forecast[2].min()


def test_the_test_rows_have_no_part_in_training():
    frame, changed = weather(), weather()
    changed.loc[100:, ["wind", "load"]] *= 1000
    frame.loc[50, "wind"] = changed.loc[50, "wind"] = np.nan
    models = [forecaster(8, 2, 3) for _ in range(2)]
    for model, table in zip(models, (frame, changed), strict=True):
        model.fit(dlfc.Data(saved(table), target="load"), epochs=2)
    assert models[0].record == models[1].record
    assert all((models[0].weights[n] == models[1].weights[n]).all() for n in models[0].weights)


def test_several_targets_come_step_by_step():
    frame = weather()
    x, y = windows(forecaster(4, 2, 6), dlfc.Data(saved(frame), target=["load", "wind"]))
    assert len(x) == 120 - 4 - 3 + 1
    np.testing.assert_allclose(x[5], frame.loc[5:8, ["wind", "load"]], rtol=1e-6)
    np.testing.assert_allclose(y[5], frame.loc[9:11, ["load", "wind"]].to_numpy().ravel(), 1e-6)


@pytest.mark.parametrize(
    ("body", "outputs", "options"),
    [
        ("gru(4, final=true)", 6, {}),
        ("gru(4, final=true)", 6, {"optimize": False}),
        ("avgpool(2)", 2, {}),  # a sequence of three steps
    ],
)
def test_the_scores_the_forecast_and_the_export_agree_with_the_formulas(body, outputs, options):
    frame, model = weather(), forecaster(6, 2, outputs, body, **options)
    data = dlfc.Data(saved(frame), target=["load", "wind"])
    model.fit(data, epochs=2)
    assert model.record.input_scaling.origins == (None, 1)
    values = frame[["wind", "load"]].to_numpy(np.float32)
    ends = np.arange(5, 117)[-22:]  # the latest fifth
    x = np.stack([values[end - 5 : end + 1] for end in ends])
    actual = np.stack([values[end + 1 : end + 4, ::-1] for end in ends])
    predicted, naive = model(x).reshape(actual.shape), x[:, -1:, ::-1]

    scores = model.evaluate(data)
    for answers, name in ((predicted, "rmse"), (naive, "baseline_rmse")):
        squares = np.square(answers - actual)
        found = [[getattr(each, name) for each in x] for x in (scores.by_target, scores.by_step)]
        np.testing.assert_allclose(found[0], np.sqrt(squares.mean((0, 1))), rtol=1e-4)
        np.testing.assert_allclose(found[1], np.sqrt(squares.mean(0)).mean(1), rtol=1e-4)
    assert scores.unseen

    # The same weights without their record take standardized values.
    inputs, targets = model.record.input_scaling, model.record.target_scaling
    bare = network(f"input sequence(6, 2); {body} -> head: dense({outputs})")
    z = bare.compile(dict(model.weights))((x - x[:, -1:] * [0, 1] - inputs.mean) / inputs.std)
    by_hand = z.reshape(actual.shape) * targets.std + targets.mean + naive * [1, 0]
    np.testing.assert_allclose(predicted, by_hand, rtol=1e-5, atol=1e-4)

    model.export("m.onnx")
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(None, {"input": x})
    np.testing.assert_allclose(exported.reshape(actual.shape), predicted, rtol=1e-5, atol=1e-4)
    latest = model(values[np.newaxis, -6:]).reshape(3, 2)
    for table in ("series.csv", frame, frame.set_index("date"), frame[::-1], values):
        np.testing.assert_allclose(model.forecast(table), latest, rtol=1e-6)


def test_training_sees_the_loss_that_the_model_has():
    model, data = forecaster(6, 2, 3), dlfc.Data(saved(weather()), target="load")
    model.fit(data, epochs=1)
    x, y = data.arrays("train", model.record)
    expected = np.square((model(x) - y) / model.record.target_scaling.std).mean()
    assert model.gradients(data)[0] == pytest.approx(expected, rel=1e-3)
    assert model.gradients(x, y)[0] == pytest.approx(expected, rel=1e-3)


def test_a_trend_of_large_values_is_followed_beyond_the_range_of_training():
    t, noise = np.arange(500), np.random.default_rng(1).normal(0, 1e5, 500)
    data = 4e8 + 2e5 * t + 3e6 * np.sin(t * np.pi / 3) + noise
    model = forecaster(12, 1, 2, "gru(12, final=true)")
    model.fit(data, epochs=80, lr=0.01)
    assert model.evaluate(data).rmse < 2e5  # twice the noise, which nothing can forecast


def test_the_commands_need_no_options_after_training():
    Path("net.dl").write_text("network N { input sequence(5, 5); flatten -> dense(1) }")
    prices = ROOT / "tests" / "recorded" / "prices" / "prices_plain.csv"
    common = ("net.dl", "--data", prices)
    plan = dlfc_command(
        "train", *common, "--target", "close", "--horizon", 3, "--steps", 1, "--lr", 9, "-o", W
    )
    assert "forecasts `Close` 3 rows later" in plan.stderr
    report = dlfc_command("eval", *common, "--weights", W, "--plot", "p.svg").stdout
    assert "This is no better than repeating the last value." in report
    assert "Close, 3 steps ahead" in Path("p.svg").read_text()
    options = ("--weights", W, "--split", "all", "--format", "json")
    scores, close = json.loads(dlfc_command("eval", *common, *options).stdout), pd.read_csv(prices)
    changes = close["Close"].diff(3)[7:]
    assert scores["baseline_rmse"] == pytest.approx(np.sqrt((changes**2).mean()), rel=1e-4)
    run = dlfc_command("run", "net.dl", prices, "--weights", W, "-o", "out.csv")
    assert "what follows its last 5 rows" in run.stderr
    assert "+3" in run.stdout
    results = pd.read_csv("out.csv")
    assert list(results) == ["sample", "after", "Close+3"]
    assert results["after"][0] == close["Date"].iloc[-1]
    dlfc_command("train", *common, "--resume", "--steps", 3, "-o", W)
    refused = dlfc_command("eval", *common, "--weights", W, "--horizon", 2, status=1)
    assert "trained with a horizon of 3" in refused.stderr
    refused = dlfc_command("eval", *common, "--weights", W, "--target", "Open", status=1)
    assert "not trained to forecast `Open`" in refused.stderr


def test_a_gap_takes_an_earlier_value_and_is_never_a_target():
    frame = weather()
    frame.loc[[0, 10], "wind"] = frame.loc[20, "load"] = np.nan
    model = forecaster(3, 2, 1)
    x, y = windows(model, dlfc.Data(saved(frame), target="load"))
    filled = frame[["wind", "load"]].ffill().to_numpy(np.float32)
    ends = [end for end in range(3, 119) if end != 19]
    np.testing.assert_array_equal(x, [filled[end - 2 : end + 1] for end in ends])
    np.testing.assert_array_equal(y[:, 0], filled[np.add(ends, 1), 1])
    with_gap = frame.loc[9:11, ["wind", "load"]].to_numpy(np.float32)
    np.testing.assert_array_equal(model(with_gap[np.newaxis]), model(filled[np.newaxis, 9:12]))
    x, _ = windows(forecaster(3, 2, 1), dlfc.Data("series.csv", target="load", fill={"wind": -1}))
    assert x[0, 0, 0] == x[10, 0, 0] == -1


def test_an_empty_line_of_a_lone_column_is_a_gap():
    values = pd.Series(np.arange(40.0), name="x").mask(lambda x: x == 20)
    Path("series.csv").write_text(values.to_csv(index=False).replace('""', "") + "\n\n")
    for source in ("series.csv", values, values.to_numpy()):
        x, y = windows(forecaster(2, 1, 1), dlfc.Data(source))
        assert y.ravel().tolist() == [*range(2, 20), *range(21, 40)]
        assert x[18].ravel().tolist() == [19, 19]


def test_a_target_need_not_be_an_input_and_text_is_one_hot():
    frame = weather().assign(sky=["clear", "rain"] * 60)
    model, data = forecaster(3, 3, 1), dlfc.Data(saved(frame), target="load", ignore="load")
    x, y = windows(model, data)
    np.testing.assert_array_equal(x[0], [[5, 1, 0], [7, 0, 1], [5, 1, 0]])
    assert y[0] == pytest.approx(frame["load"][3])
    assert model.evaluate(dlfc.Data("series.csv")).baseline_rmse == pytest.approx(3.3, abs=0.5)
    assert model.forecast(frame.drop(columns="load")).shape == (1, 1)


@pytest.mark.parametrize(
    "times",
    [
        {"date": pd.bdate_range("2021-01-04", periods=120)},
        {"date": pd.date_range("2001-01-01", periods=120, freq="MS").strftime("%d/%m/%Y")},
        {"Month": pd.date_range("2001-01-01", periods=120, freq="MS").strftime("%Y-%m")},
        {"year": np.arange(1900, 2020)},
        {"timestamp": 1_700_000_000 + np.arange(120)},
        {
            "Date": (hours := pd.date_range("2021-01-04", periods=120, freq="h")).date,
            "Time": hours.time,
        },
    ],
)
def test_times_of_every_kind_order_the_rows(times):
    frame = pd.DataFrame({**times, "x": np.arange(120)})[::-1]
    _, y = windows(forecaster(4, 1, 1), dlfc.Data(saved(frame)))
    assert y.ravel().tolist() == list(range(4, 120))


def test_a_copied_row_is_left_out_and_a_disputed_time_is_a_hole():
    frame = weather(step="h").assign(load=np.arange(120))
    frame = pd.concat([frame, frame[30:31], frame[60:61].assign(load=-5)])
    _, y = windows(forecaster(2, 2, 1), dlfc.Data(saved(frame), target="load"))
    assert y.ravel().tolist() == [*range(2, 60), *range(63, 120)]


def test_a_row_of_totals_hides_no_dates_and_an_ignored_date_orders_nothing():
    frame = weather(40).assign(load=np.arange(40))[::-1]
    Path("series.csv").write_text(frame.to_csv(index=False) + "Total,200,780\n")
    _, y = windows(forecaster(2, 2, 1), dlfc.Data("series.csv", target="load"))
    assert y.ravel().tolist() == list(range(2, 40))
    model = forecaster(2, 2, 1)
    model.fit(dlfc.Data("series.csv", target="load", ignore="date"), steps=1)
    _, y = dlfc.Data("series.csv").arrays("all", model.record)
    assert y.ravel().tolist() == list(range(37, -1, -1))


def test_the_page_on_forecasting_runs():
    page = (ROOT / "docs" / "forecasting.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["scores"].beats_baseline


def test_a_forecast_needs_a_whole_last_window_with_the_step_of_training():
    model, frame = forecaster(5, 2, 1), weather()
    model.fit(dlfc.Data(frame, target="load"), steps=1)
    for table, message in [
        (frame.drop(117), "hole in time, from 2021-04-30 to 2021-05-02"),
        (frame[:4], "has 4 rows, but a window needs 5"),
        (weather(step="h"), "1 hour apart, but those of training were 1 day"),
        (frame.drop(columns="wind"), "no column `wind`"),
    ]:
        with pytest.raises(dlfc.Error, match=message):
            model.forecast(table)


SHOPS = pd.concat([weather().assign(shop=name) for name in ("north", "south")])


@pytest.mark.parametrize(
    ("sizes", "frame", "options", "message"),
    [
        ((8, 2, 4), weather(11), {}, "has 11 rows, but a window of 8 and a horizon of 4 need 12"),
        ((8, 2, 4), weather(14), {}, "gives 3 samples .* too few"),
        ((8, 3, 1), weather(), {}, r"(?s)gives 2 features.*wind.*input sequence\(8, 2\)"),
        ((8, 2, 3), weather(), {"target": ["load", "wind"]}, "fits no horizon for 2 targets"),
        ((8, 2, 3), weather(), {"horizon": 5}, "is 3 steps of 1 target .* the horizon is 5"),
        ((8, 2, 3), weather(), {"target": ()}, "none is named as the target"),
        ((8, 2, 1, "gru(2)"), weather(), {}, "answers at each of the window's 8 steps"),
        ((8, 2, 1), weather(), {"split_by": "random"}, "windows overlap"),
        ((8, 2, 1), weather(), {"categorical": "load"}, "cannot be categorical"),
        ((8, 2, 1), weather().assign(load=["up", "down"] * 60), {}, "text such as `up`"),
        ((8, 4, 1), SHOPS, {}, "a series for each `shop`"),
        ((8, 4, 1), SHOPS.drop(columns="date"), {}, "2 series, one for each `shop`"),
        ((8, 4, 1), SHOPS.sort_values(["date", "shop"]).iloc[:, 1:], {}, "2 series, one for each"),
        ((8, 2, 1), weather().drop(range(0, 120, 6)), {}, "no 9 consecutive whole rows"),
        ((8, 2, 1), weather().assign(date=[f"W{n}" for n in range(120)]), {}, "cannot all be read"),
    ],
)
def test_what_cannot_be_forecast_is_explained(sizes, frame, options, message):
    data = dlfc.Data(saved(frame), **{"target": "load", **options})
    with pytest.raises(dlfc.Error, match=message):
        forecaster(*sizes).fit(data, steps=1)


def test_a_horizon_needs_a_sequence_input():
    model = network("input vector(1); dense(1)").compile()
    with pytest.raises(dlfc.Error, match="--horizon is for a table, and a network whose"):
        model.fit(dlfc.Data(saved(weather()), target="load", horizon=2))


def test_rows_that_are_whole_windows_stay_samples():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(40, 6)), columns=list("abcdef"))
    model = forecaster(3, 2, 2, "gru(2, final=true)")
    model.fit(dlfc.Data(saved(frame.assign(kind=["x", "y"] * 20)), target="kind"), steps=1)
    assert (model.classes, model.record.forecast) == (("x", "y"), None)
    assert len(model.run(saved(frame)).samples) == 40


def test_arrays_of_windows_are_not_standardized():
    model, x = forecaster(3, 2, 1), np.random.default_rng(0).normal(size=(20, 3, 2))
    model.fit(x, x[:, -1, 0], steps=1)
    assert not model.record.input_scaling


def test_new_layers_can_take_another_horizon():
    model, data = forecaster(6, 2, 3, "gru(4, final=true)"), dlfc.Data(weather(), target="load")
    model.fit(data, steps=1)
    model.save(W)
    tuned = forecaster(6, 2, 5, "gru(4, final=true)", weights=W, reset="head")
    tuned.fit(data, steps=1)
    assert tuned.record.input_scaling == model.record.input_scaling
    assert tuned.forecast(weather()).shape == (5, 1)


def test_windows_and_their_targets_are_not_copied_out():
    rows, size = 30_000, 1000
    data = dlfc.Data(np.random.default_rng(0).normal(size=rows).cumsum())
    model = forecaster(size, 1, size, "take(last)")
    tracemalloc.start()
    try:
        model.training(data, output=W).close()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < rows * size * 4  # the bytes of either


def test_a_series_has_no_samples_for_the_neighbours():
    with pytest.raises(dlfc.Error, match="is one time series"):
        dlfc.knn(saved(weather()), model=forecaster(8, 2, 1))


def test_days_of_the_week_are_no_series_of_their_own():
    frame = weather()
    frame = frame.assign(w=frame.pop("date").dt.day_name(), shift=["early", "late"] * 60)
    forecaster(8, 11, 1).fit(dlfc.Data(saved(frame), target="load"), steps=1)
