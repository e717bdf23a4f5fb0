import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from polars.testing import assert_frame_equal

from tests.support import diagnostic, primary, proxy_frame
from textpci_dist import InputError, proximal_effect

FRAME = proxy_frame()
NOISE = pl.Series(np.random.default_rng(1).random(len(FRAME)))


def analyse(frame=FRAME, **arguments):
    defaults = {"treatment": "a", "outcome": "y", "w": ["w"], "z": ["z"], "covariates": ["age"], "bootstraps": 100}
    return proximal_effect(frame, **defaults | arguments)


def test_the_comparisons_equal_statsmodels_with_a_text_covariate():
    frame = FRAME.with_columns(site=(NOISE * 3).cast(pl.Int8).cast(pl.String))
    estimates = analyse(frame, covariates=["age", "site"]).estimates
    for method, terms in (("naive", "a"), ("backdoor", "a + age + site"), ("backdoor_proxy", "a + age + site + w")):
        fit = smf.ols(f"y ~ {terms}", frame.to_pandas()).fit(cov_type="HC0")
        row = estimates.filter(method=method).select("estimate", "se", "verdict").row(0)
        assert row == (pytest.approx(fit.params["a"]), pytest.approx(fit.bse["a"]), "unverified")


def test_pandas_categories_of_numbers_are_categories():
    frame = FRAME.with_columns(site=(NOISE * 3).cast(pl.Int8) ** 2)
    expected = primary(analyse(frame.cast({"site": pl.String}), covariates="site", missing=["?"]))
    assert primary(analyse(frame.to_pandas().astype({"site": "category"}), covariates="site")) == expected
    assert primary(analyse(frame, covariates="site"))["estimate"] != expected["estimate"]


def test_bootstrap_intervals_are_near_wald_intervals():
    wald, bootstrap = analyse(bootstraps=0), analyse(bootstraps=2000)
    for end in ("low", "high"):
        assert primary(bootstrap)[f"ci_{end}"] == pytest.approx(primary(wald)[f"ci_{end}"], abs=0.01)
        assert primary(bootstrap)[f"ci_{end}"] != primary(wald)[f"ci_{end}"]
        assert diagnostic(bootstrap, "odds_ratio")[end] == pytest.approx(diagnostic(wald, "odds_ratio")[end], rel=0.03)


def test_the_seed_alone_decides_the_result():
    shuffled = analyse(FRAME.sample(fraction=1, shuffle=True, seed=3).to_pandas())
    for name, expected in analyse().tables.items():
        assert_frame_equal(shuffled.tables[name], expected, check_exact=True)
    assert primary(analyse(seed=1))["ci_low"] != primary(shuffled)["ci_low"]


@pytest.mark.parametrize(
    ("changes", "arguments", "verdict", "failed"),
    [
        ({}, {"z": ["z", "z2"]}, "unverified", {"odds_ratio"}),
        ({}, {}, "fail", {"odds_ratio"}),
        ({}, {"odds_ratio_bounds": [1, 100]}, "unverified", set()),
        ({"z2": pl.col("w") * (NOISE < 0.7)}, {"z": ["z", "z2"]}, "fail", {"overidentification", "odds_ratio"}),
        ({"z": NOISE * 5}, {}, "fail", {"proxy_strength"}),
        ({"z": pl.col("w")}, {}, "fail", {"proxy_strength", "odds_ratio"}),
        ({"z": 1 - pl.col("w")}, {}, "fail", {"proxy_strength", "odds_ratio"}),
        ({"w": NOISE * 5, "z": NOISE * 5}, {}, "fail", {"proxy_strength"}),
        ({"z": pl.col("z") * pl.col("w")}, {"odds_ratio_bounds": [1, 1e9]}, "fail", {"odds_ratio"}),
        ({"w": 0.1 + 0.2 * pl.col("w")}, {}, "fail", {"odds_ratio"}),
    ],
)
def test_verdicts(changes, arguments, verdict, failed):
    results = analyse(FRAME.with_columns(**changes), **arguments)
    assert primary(results)["verdict"] == verdict
    assert set(results.diagnostics.filter(verdict="fail")["name"]) - {"arm_strength"} == failed
    assert results.diagnostics.filter(pl.col("value").is_between(1e9, np.inf, closed="left")).is_empty()


@pytest.mark.parametrize(
    ("changes", "why"), [({"w": 0}, "w1 (w) is constant"), ({"z": 0.3}, "is constant"), ({"z": pl.col("a")}, "repeats")]
)
def test_a_proxy_with_no_information_gives_a_verdict_and_no_number(changes, why):
    results = analyse(FRAME.with_columns(**changes))
    assert (primary(results)["estimate"], primary(results)["verdict"]) == (None, "fail")
    assert why in diagnostic(results, "proxy_strength")["message"]
    assert results.estimates["estimate"].null_count() == 2


def test_missing_values_are_counted_and_redundant_covariates_named():
    frame = FRAME.with_columns(
        age=pl.when(pl.int_range(pl.len()) >= 10).then("age"),
        w=pl.when(pl.int_range(pl.len()) >= 30).then("w").otherwise(float("nan")),
        months=pl.col("age") * 12,
    )
    results = analyse(frame, covariates=["age", "months"], missing_proxies="exclude")
    assert results.attrition.select("step", "patients").rows()[-2:] == [
        ("Covariate age recorded", 3990),
        ("Proxy w1 (w) recorded", 3970),
    ]
    assert primary(results)["n"] == 3970
    assert primary(results)["estimate"] == pytest.approx(primary(analyse(FRAME[30:]))["estimate"])
    assert "months" in diagnostic(results, "redundant_covariates")["message"]


def test_treated_is_compared_with_control_whatever_they_are_called():
    named = FRAME.with_columns(a=pl.col("a").replace_strict({1: "Old", 0: "New"}))
    assert primary(analyse(named, treated="new", control="old"))["estimate"] == pytest.approx(
        -primary(analyse())["estimate"]
    )


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (FRAME, {"covariates": ["aeg"]}, "no column 'aeg'. Did you mean 'age'"),
        (FRAME, {"bootstrap": 5}, "Did you mean 'bootstraps'"),
        (FRAME.filter(a=1), {}, "two arms"),
        (FRAME.with_columns(age=pl.when(a=1).then("age")), {}, "Only one arm"),
        (FRAME.with_columns(age=pl.col("a") * 2), {}, "determine the treatment"),
        (FRAME.with_columns(y=pl.duration(days=3)), {}, "numbers of days"),
        (FRAME.with_columns(y=1), {}, "same outcome"),
        (FRAME.group_by("a").head(2), {}, "needs more patients"),
    ],
)
def test_bad_input(frame, arguments, message):
    with pytest.raises(InputError, match=message):
        analyse(frame, **arguments)
