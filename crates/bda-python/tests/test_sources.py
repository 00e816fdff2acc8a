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
