"""The law of one answer from every source: CSV, Parquet, a workbook, pandas and polars."""

import itertools
import json

import bda
import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_commands import command

pytestmark = pytest.mark.filterwarnings("ignore::bda.BdaWarning")

ROWS = 96
MONTHS = pd.date_range("1895", periods=ROWS, freq="MS")
# Each kind of time, over some change of the clocks where it has a zone.
TIMES = {
    "numbers": np.arange(ROWS) * 5 + 1700,
    "months": MONTHS,
    "compact": MONTHS.strftime("%Y%m").astype(int),
    "text": pd.date_range("2024", periods=ROWS).strftime("%d.%m.%Y"),
    "quarters": pd.period_range("2000", periods=ROWS, freq="Q"),
    "durations": pd.to_timedelta(np.arange(ROWS) * 6, unit="h"),
    "london": pd.date_range("2021-02-01", periods=ROWS, tz="Europe/London"),
    "adelaide": pd.date_range("2021-04-02", periods=ROWS, freq="h", tz="Australia/Adelaide"),
}
COLUMN = "y:normal(predictors=factor(shop)*x+lag(x))"


def table(times):
    """A series with a hole and a missing value, and the number of each row's step."""
    rng = np.random.default_rng(1)
    x, shop = rng.normal(size=ROWS).round(2), rng.choice([3, 10, 2], ROWS)
    y = (x * (shop == 10) + 4 * (np.arange(ROWS) // 12 % 2) + rng.normal(size=ROWS)).round(2)
    y[7] = np.nan
    frame = pd.DataFrame({"t": times, "y": y, "x": x, "shop": shop, "step": np.arange(ROWS)})
    return frame.drop(range(40, 45)).reset_index(drop=True)


def from_file(path):
    words = "fit", "hmm", path, "--column", COLUMN, "--time", "t", "--json"
    return json.loads(command(*words))["ln_likelihood"]


@pytest.mark.parametrize(("kind", "order"), list(itertools.product(TIMES, ["newest", "shuffled"])))
def test_one_answer_from_every_source(kind, order, tmp_path):
    frame = table(TIMES[kind])
    plain = {name: frame[name].to_numpy() for name in ("y", "x", "shop", "step")}
    expected = bda.fit_hmm(plain, COLUMN, time="step").ln_likelihood
    assert expected != pytest.approx(bda.fit_hmm(plain, COLUMN).ln_likelihood)

    frame = frame[::-1] if order == "newest" else frame.sample(frac=1, random_state=0)
    typed = frame.astype({"y": "f4", "x": "Float32", "shop": "category"})
    frame.to_csv(tmp_path / "x.csv", index=False)
    typed.to_parquet(tmp_path / "x.parquet", compression="brotli", row_group_size=40)
    found = {
        "csv": from_file(tmp_path / "x.csv"),
        "parquet": from_file(tmp_path / "x.parquet"),
        "pandas": bda.fit_hmm(typed, COLUMN, time="t").ln_likelihood,
        "objects": bda.fit_hmm(frame.astype(object), COLUMN, time="t").ln_likelihood,
        "values": bda.fit_hmm(frame.drop(columns="t"), COLUMN, time=frame.t).ln_likelihood,
    }
    if kind != "quarters":
        polars = pl.from_pandas(frame.astype({"y": "f4"}))
        found["polars"] = bda.fit_hmm(polars, COLUMN, time="t").ln_likelihood
    if kind not in ("numbers", "compact", "text"):
        found["index"] = bda.fit_hmm(typed.set_index("t"), COLUMN).ln_likelihood
    if kind in ("numbers", "months", "compact", "text"):
        frame.to_excel(tmp_path / "x.xlsx", index=False)
        found["workbook"] = from_file(tmp_path / "x.xlsx")
    assert found == pytest.approx(dict.fromkeys(found, expected), abs=1e-6)


def test_a_wide_table_is_its_long_form(tmp_path):
    rng = np.random.default_rng(2)
    wide = pd.DataFrame(rng.choice(["a", "b", "c"], (30, 6)), columns=list("uvwxyz"))
    wide.iloc[::4, 4:], wide.iloc[1, 2] = None, None
    long = wide.reset_index().melt("index").sort_values("index", kind="stable")
    long = long[(long["index"] % 4 > 0) | (long.variable < "y")]
    expected = bda.fit_markov(long, "value", sequence="index", ends=True).ln_likelihood
    found = [bda.fit_markov(wide, wide="u..z", ends=True).ln_likelihood]
    wide.to_csv(tmp_path / "x.csv")
    wide.to_parquet(tmp_path / "x.parquet")
    wide.to_excel(tmp_path / "x.xlsx")
    for path in tmp_path.iterdir():
        fit = command("fit", "markov", path, "--wide", "u..z", "--ends", "--json")
        found.append(json.loads(fit)["ln_likelihood"])
    assert found == pytest.approx([expected] * 4)


def test_columns_given_by_value_are_remembered():
    frame = table(MONTHS).assign(id=lambda frame: frame.step // 50)
    fit = bda.fit_hmm(frame.y.to_numpy(), sequence=frame.id, time=frame.t)
    score = fit.score(frame.y.to_numpy(), initial="fitted").ln_likelihood
    assert score == pytest.approx(fit.ln_likelihood)
    with pytest.raises(ValueError, match="sequences are named by the column 'sequence'"):
        fit.score(frame.assign(x=frame.y + 1))


def test_a_note_below_a_frame_keeps_its_row():
    frame = table(MONTHS)
    fit = bda.fit_hmm(frame, "y", time="t")
    noted = pd.concat([frame[::-1], pd.DataFrame({"note": ["provisional"]})])
    expected = [*fit.decode(frame).p_1[::-1], np.nan]
    assert fit.decode(noted).p_1 == pytest.approx(expected, nan_ok=True)


def test_a_forecast_keeps_the_clock_of_its_zone():
    days = pd.date_range(end="2021-03-27", periods=30, tz="Europe/London")
    series = pd.Series(np.sin(np.arange(30.0)), days, name="y")
    steps = bda.fit_state_space(series).forecast(series, 2).steps
    assert [pd.Timestamp(step.time) for step in steps] == list(days.shift(2)[-2:])


def level(path_or_frame, **options):
    """The log-likelihood of `y` under a local level, from the command or from Python."""
    if isinstance(path_or_frame, pd.DataFrame):
        return bda.fit_state_space(path_or_frame, "y", **options).ln_likelihood
    words = [word for key, value in options.items() for word in (f"--{key}", value)]
    words = "fit", "state-space", path_or_frame, "--column", "y", "--json", *words
    return json.loads(command(*words))["ln_likelihood"]


WALK = pd.DataFrame({"y": np.random.default_rng(2).normal(size=ROWS).cumsum().round(2)})


@pytest.mark.parametrize("spelling", ["%Y%m", "%Y.%m"])
def test_months_that_have_been_floats_leave_no_holes(spelling, tmp_path):
    frame = WALK.assign(t=MONTHS.strftime(spelling).astype(float))
    frame.to_csv(tmp_path / "x.csv", index=False)
    for source in (frame, tmp_path / "x.csv"):
        assert level(source, time="t") == pytest.approx(level(WALK))
    step = bda.fit_state_space(frame, "y", time="t").forecast(frame, 1).steps[0]
    assert float(step.time) == float(pd.Timestamp("1903").strftime(spelling))


def test_a_footnote_is_no_step(tmp_path):
    path = tmp_path / "x.csv"
    path.write_text(WALK.set_axis(MONTHS.rename("t")).to_csv() + "Source: the office,\n")
    assert level(path, time="t") == pytest.approx(level(WALK))
    fit = json.loads(command("fit", "state-space", path, "--column", "y", "--json"))
    assert fit["n_rows"] == ROWS


def test_an_outage_in_a_workbook_keeps_its_steps(tmp_path):
    frame = WALK.assign(year=np.arange(1900.0, 1900 + ROWS))
    frame.loc[20:27] = np.nan
    frame.to_excel(tmp_path / "x.xlsx", index=False)
    assert level(tmp_path / "x.xlsx") == pytest.approx(level(frame))


def test_an_index_of_date_objects_is_the_time():
    newest_first = WALK.set_axis(MONTHS.date)[::-1]
    fit = bda.fit_state_space(WALK)
    means = [fit.forecast(each, 1).steps[0].columns["y"].mean for each in (newest_first, WALK)]
    assert means[0] == pytest.approx(means[1])


@pytest.mark.parametrize("values", [pd.array([None, True, False], "boolean"), [None, "a", "b"]])
def test_symbols_may_begin_with_a_missing_value(values):
    frame = pd.DataFrame({"y": values})
    for source in (frame, pl.from_pandas(frame)):
        assert bda.fit_hmm(source, states=1).ln_likelihood == pytest.approx(2 * np.log(0.5))


def test_a_panel_keeps_its_lags_within_each_sequence():
    panel = WALK.assign(firm=np.arange(ROWS) // 12, year=np.arange(ROWS) % 12, x=WALK.y**2)
    pairs = panel.assign(x=panel.groupby("firm").x.shift()).dropna()
    indexed = panel.set_index(["firm", "year"])
    fit = bda.posterior("regression", indexed, "y", predictors="lag(x)", sequence="firm")
    assert fit.parameters["lag(x)"].mean == pytest.approx(np.polyfit(pairs.x, pairs.y, 1)[0])
    with pytest.raises(ValueError, match="has the levels"):
        bda.posterior("regression", indexed, "y", predictors="lag(x)")


def test_a_series_in_another_order_is_refused():
    frame = pd.DataFrame({"y": [1, 5], "n": [10, 20]})
    with pytest.raises(ValueError, match="another order"):
        bda.posterior("binomial", frame.y, trials=frame.n[::-1])


def test_a_fit_remembers_its_lengths():
    fit = bda.fit_hmm(WALK, lengths=[40, ROWS - 40])
    assert len(fit.score(WALK).sequences) == 2


def test_the_future_is_that_of_the_last_sequence_in_the_dates_of_the_data():
    days = pd.date_range("2020", periods=15, freq="MS").strftime("%d/%m/%Y")
    x = np.arange(28.0)
    data = {"id": np.repeat(["a", "b"], 14), "t": np.tile(days[:14], 2), "x": x, "y": x + x % 2}
    fit = bda.fit_hmm(data, "y:normal(predictors=x)", states=1, sequence="id", time="t")
    future = pd.DataFrame({"id": ["b", "a"], "t": days[14], "x": [10, 100]})
    (step,) = fit.forecast(data, future=future).steps
    assert step.columns["y"].mean == pytest.approx(10.5, abs=0.1)
    with pytest.raises(ValueError, match="no rows for 'b'"):
        fit.forecast(data, future=future[1:])


def test_at_takes_the_values_of_the_columns():
    frame = WALK.assign(x=np.arange(1.0, ROWS + 1))
    fit = bda.posterior("regression", frame, "y", predictors="log(x)", at=[6])
    line = np.polyfit(np.log(frame.x), frame.y, 1)
    assert fit.predictive.mean == pytest.approx(np.polyval(line, np.log(6)))


def test_a_deep_lag_may_predict_the_transitions():
    frame = table(np.arange(ROWS))[["y", "x"]]
    prepared = frame.assign(x=frame.x.shift(3))[2:]
    fit = bda.fit_hmm(frame, "y", transition_predictors="lag(x,3)")
    expected = bda.fit_hmm(prepared, "y", transition_predictors="x")
    assert fit.ln_likelihood == pytest.approx(expected.ln_likelihood)
    means = [
        fit.forecast(frame, 1).steps[0].columns["y"].mean,
        expected.forecast(prepared, future={"x": frame.x[-3:-2]}).steps[0].columns["y"].mean,
    ]
    assert means[0] == pytest.approx(means[1])
