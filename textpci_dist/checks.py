"""What a check is, and the verdict that checks add up to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Verdict = Literal["pass", "fail", "unverified"]
Finding = Literal["pass", "fail", "not_evaluated"]
# A deciding check can fail an estimate, and a verifying one can withhold its pass. An advisory one can only warn, and
# an informing one has no threshold.
CheckRole = Literal["deciding", "verifying", "advisory", "informing"]
# The `method` of an estimate that a reviewed sample has corrected.
REVIEWED = "reviewed"
AT_THE_HORIZON = ("risk_difference", "risk_ratio", "risk_treated", "risk_control", "rmst_difference")
MIN_OVERLAP = 0.25
# The customary 10 would withhold nearly every answer at 90 events, where the intervals still cover.
MIN_EVENTS_PER_VARIABLE = 5


@dataclass(frozen=True)
class Check:
    """A check, in the report's words. `advice` is shown when it fails, and `unevaluated` when it cannot be made.

    One that is `of_proxies` has no bearing on a reviewed estimate, which does not trust the proxies.
    """

    name: str
    title: str
    role: CheckRole
    meaning: str
    advice: str | None = None
    unevaluated: str | None = None
    of_proxies: bool = False

    def __call__(self, passed: bool | None, message: str, *numbers: float | None, **labels: Any) -> "Diagnostic":
        """The finding on one data set: None if there is none. `numbers` are its value, and that value's interval."""
        finding: Finding = "not_evaluated" if passed is None else "pass" if passed else "fail"
        return Diagnostic(self, finding, message, *numbers, **labels)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Diagnostic:
    """What a check found. It bears on the estimates of this `method` and `adjustment`, and these `estimands`.

    Where one of the three is not given, it bears on all.
    """

    check: Check
    verdict: Finding
    message: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    subject: str | None = None
    method: str | None = None
    adjustment: str | None = None
    estimands: tuple[str, ...] = ()

    def as_row(self) -> dict[str, Any]:
        advice = {"fail": self.check.advice, "not_evaluated": self.check.unevaluated}.get(self.verdict)
        return vars(self.check) | vars(self) | {"advice": advice, "estimands": list(self.estimands)}


def bears_on(check: Mapping[str, Any], estimate: Mapping[str, Any]) -> bool:
    """Whether a row of the diagnostics bears on a row of the estimates of the same task."""
    return (
        all(check[key] in (None, estimate[key]) for key in ("method", "adjustment"))
        and (not check["estimands"] or estimate["estimand"] in check["estimands"])
        and not (check["of_proxies"] and estimate["method"] == REVIEWED)
    )


def verdict(diagnostics: Iterable[Diagnostic], *, reviewed: bool = False) -> Verdict:
    """Return what these checks add up to. Only a `reviewed` estimate can pass: notes cannot vouch for notes."""
    findings = {(diagnostic.check.role, diagnostic.verdict) for diagnostic in diagnostics}
    if ("deciding", "fail") in findings:
        return "fail"
    is_verified = reviewed and findings.isdisjoint({("verifying", "fail"), ("verifying", "not_evaluated")})
    return "pass" if is_verified else "unverified"


def events_per_variable(events: int, coefficients: int) -> Diagnostic:
    message = f"Each coefficient should have at least {MIN_EVENTS_PER_VARIABLE} events."
    return EVENTS_PER_VARIABLE(events >= MIN_EVENTS_PER_VARIABLE * coefficients, message, events / coefficients)


EVENTS_PER_VARIABLE = Check(
    "events_per_variable",
    "Events per variable",
    "deciding",
    "A model of the outcome with many coefficients and few events overfits. A review's labels count among them.",
    "Enlarge the cohort or its follow-up, or merge the answers of a label. Decide before you look at the estimates, "
    "and report what you changed.",
)
OVERLAP = Check(
    "overlap",
    "Overlap",
    "deciding",
    "Arms can be compared only where similar patients got different treatments.",
    "Use `include` to keep the patients for whom both arms were real choices, and check that no covariate or term "
    "records the decision itself.",
    "Add the covariates that you have.",
)
SAMPLE_SIZE = Check(
    "sample_size",
    "Sample size",
    "deciding",
    "With a handful of patients or events, no interval can be trusted.",
    "See in the cohort flow which step lost the patients.",
)
REDUNDANT_COVARIATES = Check(
    "redundant_covariates",
    "Redundant covariates",
    "informing",
    "These were not adjusted for. Check that you meant these columns.",
)
DISCHARGE_CODES = Check(
    "discharge_codes",
    "Discharge codes",
    "informing",
    "Codes do not say when in the stay a condition began. State this as a limit of the study.",
)
HORIZON = Check(
    "horizon",
    "Horizon",
    "deciding",
    "Risks are taken at this time. They are known only if some patients are still followed then.",
    "Lower `outcome.horizon`.",
)
POPULATION = Check(
    "population",
    "Population",
    "informing",
    "The effect may differ in the patients who left. The table of who left shows how they differ.",
    of_proxies=True,
)
SENSITIVITY_BAND = Check(
    "sensitivity_band",
    "Sensitivity band",
    "informing",
    "No check on the notes can see what they all miss. A chart review can find some of it.",
    of_proxies=True,
)
UNWRITTEN_BAND = Check(
    SENSITIVITY_BAND.name,
    "Band for what was never written",
    "informing",
    "A reviewer who reads the notes cannot see what nobody wrote down. Report this band beside the interval.",
)
REVIEW_SIZE = Check(
    "review_size",
    "Size of the review",
    "deciding",
    "The correction learns from the reviewed patients how far the notes mislead. Too few give a false interval.",
    "Fill in more of the sheet, from the top. `textpci review` with a larger `--patients` extends it.",
)
AGREEMENT = Check(
    "reviewer_agreement",
    "Agreement of the reviewers",
    "verifying",
    "1 is full agreement, and 0 is chance. The estimate allows for their errors, unless those are most of a label.",
    "Sharpen the question and its `guide`, and have the charts read again.",
)
REVIEWER_ERROR = Check(
    "reviewer_error",
    "Errors of the reviewers",
    "informing",
    "Adjusting for a label that is sometimes wrong leaves part of the confounding.",
)
CALIBRATION = Check(
    "calibrated_interval",
    "Calibration",
    "informing",
    "It assumes that the outcome is biased as the controls are.",
)
IMMORTAL_TIME = Check(
    "immortal_time",
    "Immortal time",
    "informing",
    "If follow-up began before the treatment did, patients had to survive in order to be treated, which flatters it.",
)
