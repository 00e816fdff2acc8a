"""The functions and verbs, against the `bda` command and the manual."""

import io
import json
import os
import pickle
import re
import subprocess
from pathlib import Path

import bda
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

ROOT = Path(__file__).parents[3]
BINARY = os.environ.get("BDA", ROOT / "target/debug/bda")
ECONOMY, NILE = ROOT / "docs/data/us_economy.csv", ROOT / "docs/data/nile.csv"


def command(*words):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(*words):
    return pd.read_csv(io.StringIO(command(*words)))


def unnamed(report):
    """A report without the names of files, or a word on the order of their rows."""
    return re.sub(r" of \S+\.csv|, put in order of date", "", str(report)).strip()


def assert_same_columns(ours, theirs):
    assert list(ours) == list(theirs.columns[-len(ours) :])
    for name, values in ours.items():
        assert_allclose(values.astype(float), theirs[name], rtol=1e-5, atol=1e-6, err_msg=name)


FITS = [
    ("hmm", "growth", {"states": 2}),
    ("hmm", "growth,inflation", {"states": "1..2", "method": "vb"}),
    ("mixture", "unemployment:gamma", {"components": 2}),
    ("markov", "direction", {"order": 2}),
    ("state-space", "unemployment", {"structure": "level"}),
]


@pytest.mark.parametrize(("kind", "column", "options"), FITS)
def test_a_fit_and_its_verbs_are_the_commands(kind, column, options, tmp_path):
    theirs, ours = tmp_path / "theirs.json", tmp_path / "ours.json"
    words = [f"--{option}={value}" for option, value in options.items()]
    report = command("fit", kind, ECONOMY, "--column", column, "--time=date", *words, "-o", theirs)
    frame = pd.read_csv(ECONOMY, parse_dates=["date"])
    function = getattr(bda, "fit_" + kind.replace("-", "_"))
    for data in (frame.sample(frac=1, random_state=0), pl.read_csv(ECONOMY)):
        fit = function(data, column, time="date", **options)
        assert unnamed(fit) == unnamed(report)
    fit.save(ours)
    assert json.loads(ours.read_text()) == json.loads(theirs.read_text())

    model = pickle.loads(pickle.dumps(bda.load(theirs)))
    score = json.loads(command("score", ours, ECONOMY, "--json"))
    assert model.score(frame).ln_likelihood == pytest.approx(score["ln_likelihood"])
    filtered = model.filter(frame)
    assert_same_columns(filtered, table("filter", ours, ECONOMY))
    stream = model.stream()
    last = [stream.update(row) for row in frame.to_dict("records")][-1]
    assert_allclose(list(last.values()), [values[-1] for values in filtered.values()])
    assert len(model.simulate(5, sequences=2)[column.split(",")[0].split(":")[0]]) == 10
    assert len(model.forecast(frame, 3).steps) == 3
    if kind != "markov":
        assert_same_columns(model.decode(frame), table("decode", ours, ECONOMY))
        # The command line names a break by its date, and Python by its row in the frame.
        shuffled = frame.sample(frac=1, random_state=0)
        check = model.check(shuffled)
        tables = str(check).split("Possible breaks")[0]
        assert tables.strip().splitlines()[-1] in command("check", ours, ECONOMY)
        breaks = json.loads(command("check", ours, ECONOMY, "--json")).get("interventions", [])
        assert bool(breaks) == (kind == "state-space")
        rows = [each.row for each in check.get("interventions", [])]
        assert [f"{day:%F}" for day in shuffled.date.iloc[rows]] == [e["time"] for e in breaks]


def test_a_hole_in_the_times_is_so_many_missing_rows():
    whole = pd.read_csv(ECONOMY, parse_dates=["date"])
    whole.loc[50:59, "growth"] = np.nan
    holed, fit = whole.dropna(), bda.fit_hmm(whole, "growth", states=2, time="date")
    expected = fit.score(whole).ln_likelihood
    assert fit.score(holed).ln_likelihood == pytest.approx(expected)
    assert fit.filter(holed).ln_predictive.sum() == pytest.approx(expected)
    assert "10 steps missing in 1 hole" in str(bda.fit_hmm(holed, "growth", states=2, time="date"))
    stream, steps = fit.stream(), np.diff(holed.index, prepend=-1)
    each = [stream.update(*row).ln_predictive for row in zip(holed.growth, steps, strict=True)]
    assert sum(each) == pytest.approx(expected)
    skipped = fit.score(holed, gaps="skip").ln_likelihood
    with pytest.warns(bda.BdaWarning, match="each row is one step"):
        assert skipped == fit.score(holed.growth).ln_likelihood != pytest.approx(expected)


def test_rates_in_continuous_time_follow_the_unit():
    rng = np.random.default_rng(0)
    days = np.cumsum(rng.integers(1, 9, 300))
    data = {"state": np.where(days // 20 % 2, "ill", "well"), "date": days.astype("M8[D]")}
    daily, weekly = (
        bda.fit_markov(data, "state", time="date", continuous=True, time_unit=unit)
        for unit in ("days", "weeks")
    )
    assert_allclose(weekly.parameters.rates, 7 * daily.parameters.rates, rtol=1e-3)
    assert weekly.score(data).ln_likelihood == pytest.approx(daily.score(data).ln_likelihood)


def test_rows_come_back_in_the_users_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"who": np.repeat(["b", "a"], 40), "day": np.tile(np.arange(40), 2)})
    frame["x"] = rng.normal(10 * (frame.day // 10 % 2))
    frame.loc[5, "x"] = None
    frame = frame.convert_dtypes().sample(frac=1, random_state=0)
    fit = bda.fit_hmm(frame, "x", states=2, sequence="who", time="day")
    assert fit.decode(frame).state.tolist() == [str(1 + day // 10 % 2) for day in frame.day]


def test_a_forecast_of_changes_is_restored_to_the_columns_own_units():
    frame = pd.read_csv(NILE)
    fit = bda.fit_hmm(frame, "diff(log(volume))", states=1)
    step = fit.forecast(frame, 1).steps[0]
    change, volume = step.columns["diff(log(volume))"], step.columns["volume"]
    assert change.cdf(change.quantile([0.1, 0.7])) == pytest.approx([0.1, 0.7])
    assert_allclose(change.hdi(0.9), [change.central(0.9)], atol=1e-4)
    assert volume.median == pytest.approx(frame.volume.iloc[-1] * np.exp(change.median), rel=0.02)
    stream = fit.stream()
    total = sum(stream.update({"volume": each}).ln_predictive for each in frame.volume)
    assert total == pytest.approx(fit.score(frame).ln_likelihood)


def test_exact_inference_has_its_closed_forms():
    found = bda.posterior("binomial", [3, 4], trials=[10, 10], prior="beta(1,1)")
    (rate,) = found.parameters.values()
    assert rate.mean == pytest.approx(8 / 22)
    both = bda.compare("binomial", {"A": (30, 100), "B": (45, 100)}, prior="beta(1,1)")
    assert [each.distribution.mean for each in both.groups] == pytest.approx([31 / 102, 46 / 102])
    shrunk = bda.shrink("binomial", [0, 5, 6, 4, 10], trials=[10] * 5)
    assert 0 < shrunk.groups[0].distribution.median < shrunk.groups[4].distribution.median < 1


def test_the_niles_change_is_in_1899():
    frame = pd.read_csv(NILE)
    found = bda.changepoints("normal", frame, "volume", time="year")
    assert frame.year[found.probabilities.argmax()] == 1899
    assert "1899" in str(found)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: bda.fit_hmm({"a": [1, 2], "b": [3, 4]}), "which column"),
        (lambda: bda.fit_hmm({"a": [1, 2]}, "b"), "no column 'b'"),
        (lambda: bda.fit_hmm([], states=2), "no rows"),
        (lambda: bda.fit_hmm([1, 2, 3], stats=2), "stats"),
        (lambda: bda.fit_hmm([1, 2, 3], states=0), "states"),
        (lambda: bda.fit_hmm([1, 2, 3], states=10**12), "states"),
        (lambda: bda.fit_hmm([1, 2.5, 3], family="poisson", states=1), "row 1, column 'x'"),
        (lambda: bda.fit_markov(list("abab")).score(list("abc")), "'c'"),
        (lambda: bda.posterior("binomal", [1, 0]), "binomal"),
        (lambda: bda.Model("{"), "."),
    ],
)
def test_faults_are_value_errors(action, words):
    with pytest.raises(ValueError, match=words):
        action()


def test_warnings_are_pythons():
    with pytest.warns(bda.BdaWarning, match="max_steps"):
        bda.fit_hmm(pd.read_csv(ECONOMY), "growth", states=3, max_steps=2)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "crates/bda-python/README.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks).replace("docs/data", (ROOT / "docs/data").as_posix()), {})


def test_a_model_with_ends_is_simulated_to_its_end(tmp_path):
    states = [{"mean": 0, "sd": 1}]
    chain = {"initial": [1], "transitions": [[0.999]], "ends": [0.001]}
    emissions = [{"family": "normal", "columns": ["y"], "states": states}]
    path = tmp_path / "m.json"
    path.write_text(json.dumps({"format": 2, "model": "hmm", **chain, "emissions": emissions}))
    assert len(bda.load(path).simulate(sequences=400).y) / 400 == pytest.approx(1000, rel=0.2)


def test_saving_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "m.json", tmp_path / "link.json"
    target.touch(mode=0o600)
    link.symlink_to(target)
    bda.fit_hmm(pd.read_csv(NILE), "volume").save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert json.loads(target.read_text())["model"] == "hmm"


def test_labelled_deaths_are_read_by_every_verb():
    model = bda.load(ROOT / "crates/bda-model/tests/format-3/labelled-deaths.json")
    rows = pd.DataFrame(model.simulate(12, sequences=50))
    dead = rows.state == "dead"
    assert dead.any() and rows.y.isna().equals(dead)
    index = {"sequence": "sequence", "time": "time"}
    assert np.array_equal(model.decode(rows, **index).state == "dead", dead)
    assert np.array_equal(model.filter(rows, **index).p_3, dead)
