"""The bootstrap against a pandas loop; the Lasso and Cox against R."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from lifelines import KaplanMeierFitter
from pairs import Contest, SelfTimed, within
from scipy import sparse
from scipy.special import expit
from simulations import ProximalScenario
from sklearn.linear_model import LinearRegression, LogisticRegression

from textpci_dist import proximal_effect
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.lasso import Lasso
from textpci_dist.stats.resampling import stratified_folds

COVARIATES = ["age", *(f"c{number}" for number in range(9))]


def bootstrap_frame(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return (
        ProximalScenario(n=n).draw(rng).cast(pl.Float64).hstack(pl.DataFrame(rng.normal(size=(n, 9)), COVARIATES[1:]))
    )


def wide_frame(n: int, width: int) -> pl.DataFrame:
    more = [f"x{number}" for number in range(width - len(COVARIATES))]
    return bootstrap_frame(n).hstack(pl.DataFrame(np.random.default_rng(1).normal(size=(n, len(more))), more))


def our_intervals(frame: pl.DataFrame, replicates: int, **settings: str) -> np.ndarray:
    """The default settings also bootstrap `bridge` and three comparisons, and compute every diagnostic."""
    results = proximal_effect(
        frame, treatment="a", outcome="y", w="w", z="z1", covariates=COVARIATES, bootstraps=replicates, **settings
    )
    effect = results.estimates.filter(method="two_stage").select("ci_low", "ci_high").row(0)
    return np.array([effect, results.diagnostics.filter(name="odds_ratio").select("low", "high").row(0)])


def _loop_intervals(frame: pl.DataFrame, replicates: int) -> np.ndarray:
    table, draws = frame.to_pandas(), []
    for replicate in range(replicates):
        sample = table.sample(frac=1, replace=True, random_state=replicate)
        instruments = sample[["a", "z1", *COVARIATES]]
        sample["fitted"] = LinearRegression().fit(instruments, sample["w"]).predict(instruments)
        effect = LinearRegression().fit(sample[["a", "fitted", *COVARIATES]], sample["y"]).coef_[0]
        odds = LogisticRegression(C=np.inf).fit(sample[["z1", *COVARIATES]], sample["w"]).coef_[0, 0]
        draws.append((effect, np.exp(odds)))
    return np.quantile(draws, [0.025, 0.975], axis=0).T


def bootstrap() -> Iterator[Contest]:
    our_intervals(bootstrap_frame(500), 10)
    for n, estimator in ((15_000, "bridge"), (15_000, "two_stage"), (150_000, "bridge")):
        frame = bootstrap_frame(n)
        yield Contest(
            f"n = {n:,}, {estimator}",
            partial(our_intervals, frame, 1000, estimator=estimator),
            partial(_loop_intervals, frame, 1000),
            partial(_alike, 0.15),
        )


def _all_covariates(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if name in COVARIATES or name.startswith("x")]


def _plain_two_stage_interval(frame: pl.DataFrame, replicates: int) -> np.ndarray:
    exogenous = np.column_stack([frame["a"], np.ones(len(frame)), frame.select(_all_covariates(frame))])
    w, z, y = (frame[name].to_numpy() for name in ("w", "z1", "y"))
    rng, draws = np.random.default_rng(1), []
    for _ in range(replicates):
        rows = rng.integers(len(frame), size=len(frame))
        instruments = np.column_stack([exogenous[rows], z[rows]])
        fitted = instruments @ np.linalg.lstsq(instruments, w[rows])[0]
        draws.append(np.linalg.lstsq(np.column_stack([exogenous[rows], fitted]), y[rows])[0][0])
    return np.quantile(draws, [0.025, 0.975])


def our_wide_interval(frame: pl.DataFrame) -> np.ndarray:
    results = proximal_effect(frame, treatment="a", outcome="y", w="w", z="z1", covariates=_all_covariates(frame))
    return np.array(results.estimates.filter(method="two_stage").select("ci_low", "ci_high").row(0))


def _alike(limit: float, ours: np.ndarray, peer: np.ndarray) -> str:
    """The two draw different resamples."""
    return within((np.abs(ours - peer) / np.diff(peer)).max(), limit, "interval ends, in widths,")


def wide_bootstrap() -> Iterator[Contest]:
    our_intervals(bootstrap_frame(500), 10)
    for n, width in ((6000, 80), (20_000, 100)):
        frame = wide_frame(n, width)
        peer = partial(_plain_two_stage_interval, frame, 1000)
        yield Contest(f"{n:,} × {width}", partial(our_wide_interval, frame), peer, partial(_alike, 0.15))


def _survival_loop(frame: pl.DataFrame, horizon: float, replicates: int) -> np.ndarray:
    """Each resample of sites: censoring weights by lifelines, a two-stage fit, and a fit on the reviewed charts."""
    table, rng, draws = frame.to_pandas(), np.random.default_rng(1), []
    sites = list(table.groupby("site").indices.values())
    for _ in range(replicates):
        sample = table.iloc[np.concatenate([sites[site] for site in rng.integers(len(sites), size=len(sites))])]
        time, event, risk = sample["y"].to_numpy(), sample["event"].to_numpy(), np.zeros(len(sample))
        for arm in (sample["a"].to_numpy() == 1, sample["a"].to_numpy() == 0):
            followed = KaplanMeierFitter().fit(time[arm], ~event[arm]).survival_function_at_times(time[arm])
            risk[arm] = (event & (time <= horizon))[arm] / followed.to_numpy().clip(0.01)
        exogenous = np.column_stack([sample["a"], np.ones(len(sample)), sample[COVARIATES]])
        instruments = np.column_stack([exogenous, sample["z1"]])
        fitted = instruments @ np.linalg.lstsq(instruments, sample["w"])[0]
        reviewed = sample["label"].notna().to_numpy()
        np.linalg.lstsq(np.column_stack([exogenous, sample["label"]])[reviewed], risk[reviewed])
        draws.append(np.linalg.lstsq(np.column_stack([exogenous, fitted]), risk)[0][0])
    return np.quantile(draws, [0.025, 0.975])


def survival_bootstrap() -> Iterator[Contest]:
    def ours() -> np.ndarray:
        roles = {"treatment": "a", "time": "y", "event": "event", "w": "w", "z": "z1", "covariates": COVARIATES}
        results = proximal_effect(frame, **roles, cluster="site", reviewed="label", horizon=horizon)
        own = results.estimates.filter(method="two_stage", estimand="risk_difference")
        return np.array(own.select("ci_low", "ci_high").row(0))

    our_intervals(bootstrap_frame(500), 10)

    n, horizon, rng = 15_000, 1.0, np.random.default_rng(0)
    frame = ProximalScenario(outcome="survival", n=n).draw(rng).cast(dict.fromkeys(("a", "w", "z1"), pl.Float64))
    frame = frame.hstack(pl.DataFrame(rng.normal(size=(n, 9)), COVARIATES[1:])).with_columns(
        site=rng.integers(100, size=n), label=pl.when(pl.int_range(n) < 400).then(pl.col("u").cast(pl.Float64))
    )
    # The peer's weights use no covariates, and nothing of the censored.
    yield Contest(f"n = {n:,}", ours, partial(_survival_loop, frame, horizon, 1000), partial(_alike, 0.25))


def _in_r(folder: Path, task: str, form: str = "", timeout: float | None = None) -> SelfTimed:
    command = ["Rscript", Path(__file__).with_name("survival.R"), task, folder, form]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL, timeout=timeout)
    return SelfTimed(**json.loads((folder / "answer.json").read_text()))


def _faster_form(folder: Path, family: str) -> str:
    start = time.perf_counter()
    sparse_seconds = _in_r(folder, family, "sparse").seconds
    with suppress(subprocess.TimeoutExpired):
        if _in_r(folder, family, "dense", time.perf_counter() - start).seconds < sparse_seconds:
            return "dense"
    return "sparse"


def _survival_problem(x: np.ndarray, folder: Path, folds: int) -> pl.DataFrame:
    rng, n = np.random.default_rng(1), len(x)
    signal = x[:, :10] / x[:, :10].std(axis=0) @ np.resize([0.35, -0.25], 10)
    death, censoring = rng.exponential(2000 / np.exp(signal)), rng.uniform(0, 2000, n)
    rows = pl.DataFrame(
        {
            "treated": (rng.random(n) < expit(signal)).astype(int),
            "time": np.ceil(np.minimum(death, censoring)),
            "event": (death < censoring).astype(int),
            "weight": rng.uniform(0.5, 2, n),
            "fold": stratified_folds(death < censoring, folds, rng) + 1,
        }
    )
    rows.write_csv(folder / "rows.csv")
    x.tofile(folder / "x.bin")
    return rows


def _our_lasso(x: sparse.csc_array, rows: pl.DataFrame, family: str) -> tuple[np.ndarray, int, np.ndarray]:
    """The lambdas tried, how many it took to reach the best, and the coefficients there."""
    outcome = ("event", "time") if family == "cox" else ("treated",)
    lasso = Lasso.of(x, *(rows[name].to_numpy() for name in outcome))
    validation = lasso.cross_validate(rows["fold"].to_numpy())
    steps = validation.choice("lambda.min") + 1
    return lasso.lambdas[: len(validation.loss)], steps, lasso.steps(steps)[-1].beta


def _against_exact(folder: Path, family: str, ours: tuple[np.ndarray, int, np.ndarray], _: object) -> str:
    lambdas, steps, beta = ours
    np.savetxt(folder / "lambdas.txt", lambdas[:steps])
    return within(np.abs(beta - _in_r(folder, family, "exact").answer).max(), 5e-3, "coefficients")


def lasso(*, same_lambdas: bool = False) -> Iterator[Contest]:
    rng = np.random.default_rng(0)
    for n, p in ((1373, 509), (749, 1007), (20_000, 1000), *([(2000, 1000)] if same_lambdas else [])):
        x = rng.random((n, p)) * (rng.random((n, p)) < 0.1)
        for family, folds in (("cox", 10), ("logistic", 5)):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                ours = partial(_our_lasso, sparse.csc_array(x), _survival_problem(x, folder, folds), family)
                lambdas = ours()[0]
                if same_lambdas:
                    np.savetxt(folder / "lambdas.txt", lambdas)
                form = _faster_form(folder, family)
                peer, agreement = partial(_in_r, folder, family, form), partial(_against_exact, folder, family)
                yield Contest(f"{family}, {n:,} × {p:,}, R {form}", ours, peer, agreement)


def lasso_same_lambdas() -> Iterator[Contest]:
    """R's default path runs on into small lambdas that we skip. Here it is told where to stop."""
    return lasso(same_lambdas=True)


def _our_cox(x: np.ndarray, rows: pl.DataFrame) -> np.ndarray:
    fit = fit_cox(rows["time"].to_numpy(), rows["event"].to_numpy(), x, rows["weight"].to_numpy())
    return np.array([(fit[column].value, fit[column].se) for column in range(x.shape[1])]).T


def cox() -> Iterator[Contest]:
    def agreement(ours: np.ndarray, peer: dict[str, list[float]]) -> str:
        return within(np.abs(ours - [peer["coef"], peer["se"]]).max(), 1e-6, "coefficients and SEs")

    for n in (20_000, 200_000):
        x = np.random.default_rng(0).normal(size=(n, 11))
        with tempfile.TemporaryDirectory() as name:
            ours = partial(_our_cox, x, _survival_problem(x, Path(name), 1))
            yield Contest(f"n = {n:,}", ours, partial(_in_r, Path(name), "coxph"), agreement)
