import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import eigh

from textpci_dist.stats.iv import Equations, contrasts_from_grams, first_stage_f
from textpci_dist.stats.linear import independent_columns, with_intercept
from textpci_dist.stats.logistic import fit_logistic, refit_logistic
from textpci_dist.stats.moments import HazardOutcome, MeanOutcome
from textpci_dist.stats.resampling import draw_counts, percentile_interval, weighted_grams

# Places in [exogenous, w, z].
X, Q = [0, 1, 2, 3, 4], [0, 1, 2, 5, 6, 7, 8]
SEEDS = pytest.mark.parametrize("seed", range(3))


def problem(seed, n=2500):
    rng = np.random.default_rng(seed)
    exogenous, z, shared = with_intercept(rng.normal(size=(n, 2))), rng.normal(size=(n, 4)), rng.normal(size=n)
    w = z @ rng.normal(size=(4, 2)) + shared[:, None] + rng.normal(size=(n, 2)) + exogenous[:, 1:]
    y = exogenous.sum(axis=1) + w.sum(axis=1) + shared * (1 + np.abs(z[:, 0]))
    return y, w, z, exogenous, np.column_stack([exogenous, w]), np.column_stack([exogenous, z])


@SEEDS
def test_two_stage_and_hansen_j_equal_the_textbook_formulas(seed):
    y, _, z, _, x, q = problem(seed)
    fitted = q @ np.linalg.inv(q.T @ q) @ q.T @ x
    bread = np.linalg.inv(fitted.T @ fitted)
    beta = bread @ fitted.T @ y
    e = y - x @ beta
    equations = Equations(MeanOutcome(y, np.ones(len(y))), np.hstack([x, z]))
    fit = equations.fit(X, Q)
    influence = fit.moments @ fit.loadings
    assert fit.beta[1:] == pytest.approx(beta[1:], rel=1e-9)
    assert influence.T @ influence == pytest.approx(bread @ (fitted.T * e**2) @ fitted @ bread, rel=1e-8)

    both = np.column_stack([y, x])
    liml = eigh(both.T @ q @ np.linalg.pinv(q) @ both, both.T @ both)[1][:, 0]
    weight = np.linalg.inv((q.T * (both @ liml / liml[0]) ** 2) @ q)
    efficient = np.linalg.solve(x.T @ q @ weight @ q.T @ x, x.T @ q @ weight @ q.T @ y)
    moments = q.T @ (y - x @ efficient)
    test = equations.hansen_j(X, Q)
    assert (test.statistic, test.df) == (pytest.approx(moments @ weight @ moments, rel=1e-8), 2)


@SEEDS
def test_first_stage_f_equals_statsmodels(seed):
    _, w, z, exogenous, _, q = problem(seed)
    expected = sm.OLS(w[:, 0], q).fit(cov_type="HC0").f_test(np.eye(7)[3:]).fvalue
    assert first_stage_f(w[:, :1], z, exogenous).robust[0] == pytest.approx(expected, rel=1e-8)


def test_two_w_that_z_predicts_through_one_signal_are_weak():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(3000, 1))
    w, z = (u + rng.normal(size=(3000, 2)) for _ in range(2))
    assert first_stage_f(w[:, :1], z, np.ones_like(u)).robust[0] > 100
    assert first_stage_f(w, z, np.ones_like(u)).robust.max() < 10


@SEEDS
def test_count_weights_equal_refitting_on_the_resampled_rows(seed):
    y, w, z, _, x, q = problem(seed)
    label = (w[:, 0] > 0).astype(float)
    counts = draw_counts(len(y), seed, range(3))
    v = np.hstack([x, z])
    effects = contrasts_from_grams(MeanOutcome(y, np.ones(len(y))).grams(v, counts), X, Q, np.eye(5)[[1, 1, 1]])
    log_odds = refit_logistic(label, q, counts, fit_logistic(label, q))
    for replicate, count in enumerate(counts):
        rows = np.repeat(np.arange(len(y)), count)
        assert effects[replicate] == pytest.approx(
            Equations(MeanOutcome(y[rows], np.ones(len(y))), v[rows]).fit(X, Q).beta[1], rel=1e-8
        )
        assert log_odds[replicate] == pytest.approx(sm.Logit(label[rows], q[rows]).fit(disp=0).params, abs=1e-4)


def test_logistic_equals_statsmodels():
    _, w, _, _, _, q = problem(0)
    expected, fit = sm.Logit(w[:, 0] > 0, q).fit(disp=0), fit_logistic(w[:, 0] > 0, q)
    assert fit.beta == pytest.approx(expected.params, abs=1e-8)
    assert fit[3].se == pytest.approx(expected.bse[3], rel=1e-8)


def test_a_replicate_may_lose_a_rare_category_but_not_an_arm():
    rng = np.random.default_rng(0)
    a, rare, y = np.arange(20) < 10, np.arange(20) == 0, rng.normal(size=20)
    grams = weighted_grams(np.column_stack([a, np.ones(20), rare, y]), np.array([~rare, a], dtype=np.uint8))
    effects = contrasts_from_grams(grams, [0, 1, 2], [0, 1, 2], np.eye(3)[[0, 0]])
    assert effects[0] == pytest.approx(y[1:10].mean() - y[10:].mean())
    assert np.isnan(effects[1])


def test_a_replicate_depends_only_on_the_seed_and_its_number():
    assert (draw_counts(500, 1, range(10))[7:] == draw_counts(500, 1, range(7, 10))).all()
    assert (draw_counts(500, 1, range(1)) != draw_counts(500, 2, range(1))).any()
    assert (draw_counts(500, 1, range(10)).sum(axis=1) == 500).all()


def test_percentiles_keep_infinite_draws_and_count_failed_ones():
    interval = percentile_interval(np.array([*range(91), *[np.inf] * 10, np.nan]))
    assert (interval.low, interval.high, interval.failed) == (2.5, np.inf, 1)


def test_redundant_columns_are_found_at_any_scale():
    a, b = np.random.default_rng(0).normal(size=(2, 100_000))
    columns = np.column_stack([a * 1e9, np.full(len(a), 0.1), b * 1e-9, a - 3 * b + 5, a * b])
    assert independent_columns(columns).tolist() == [True, False, True, False, True]


def test_additive_hazards_equal_a_loop_over_risk_sets_and_their_bootstrap_a_resample():
    rng = np.random.default_rng(0)
    time, event, v = np.sort(rng.integers(1, 30, 200)).astype(float), rng.random(200) < 0.7, rng.normal(size=(200, 3))
    x, q = v[:, [0, 1]], v[:, [0, 2]]
    steps = [
        (time >= t, (time == t) & event, gap)
        for t, gap in zip(np.unique(time), np.diff(np.unique(time), prepend=0), strict=True)
    ]
    crossed = sum(gap * (q[risk] - q[risk].mean(axis=0)).T @ x[risk] for risk, _, gap in steps)
    beta = np.linalg.solve(crossed, sum((q[died] - q[risk].mean(axis=0)).sum(axis=0) for risk, died, _ in steps))
    moments = np.zeros((200, 2))
    for risk, died, gap in steps:
        left = died[risk] - gap * x[risk] @ beta
        moments[risk] += (q[risk] - q[risk].mean(axis=0)) * (left - left.mean())[:, None]

    fit = Equations(HazardOutcome(time, event, np.ones(200)), v).fit([0, 1], [0, 2])
    assert fit.beta == pytest.approx(beta)
    assert fit.moments @ fit.loadings == pytest.approx(moments @ np.linalg.inv(crossed).T)

    counts = draw_counts(200, 0, range(1))
    rows = np.repeat(np.arange(200), counts[0])
    resampled = HazardOutcome(time[rows], event[rows], np.ones(200)).grams(v[rows])
    assert HazardOutcome(time, event, np.ones(200)).grams(v, counts) == pytest.approx(resampled)


@pytest.mark.parametrize("n", [150, 20_000])
def test_logistic_replicates_converge_with_a_rare_label_and_a_rare_category(n):
    rng = np.random.default_rng(n)
    z, rare, age = np.arange(n) < 25, np.arange(n) >= n - 2, rng.normal(size=n)
    y = rng.random(n) < np.where(z, 0.6, 0.2)
    y[-2:] = True, False
    x, counts = np.column_stack([np.ones(n), z, rare - rare.mean(), age]), draw_counts(n, 0, range(12))
    refitted = refit_logistic(y, x, counts, fit_logistic(y, x))[:, 1]
    exact = [fit_logistic(y.repeat(count), x.repeat(count, axis=0))[1] for count in counts]
    assert refitted == pytest.approx([fit.value for fit in exact], abs=0.005 * min(fit.se for fit in exact))
