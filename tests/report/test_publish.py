import csv
import json
import re

import polars as pl
import pytest

from tests.support import CODE, FORMULA, primary, proxy_frame, survival_frame
from textpci_dist import find_confounders, proximal_effect
from textpci_dist.report import answer, digits, wording
from textpci_dist.report.exports import to_latex
from textpci_dist.report.folder import is_output_name
from textpci_dist.report.tables import FormattedTable
from textpci_dist.study.tables import Outcome


def test_each_figure_and_table_is_a_file(hostile):
    listed = json.loads((hostile.out / "manifest.json").read_text())["files"]
    assert all(map(is_output_name, listed))
    for name in (
        "proximal_forest",
        "confounders_forest",
        "confounders_survival",
        "proximal_flow",
        "confounders_design",
    ):
        assert (hostile.out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in (hostile.out / f"figures/{name}.svg").read_text()
    shown = digits.of_estimate(primary(hostile.results)).value
    assert pl.read_csv(hostile.out / "tables/proximal_estimates.csv", infer_schema=False).row(0)[1] == shown
    assert f"{{{shown}}}" in (hostile.out / "tables/proximal_estimates.tex").read_text()


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_whatever_separator_the_spreadsheet_expects(hostile, separator):
    files = [file for folder in ("out", "grid") for file in (hostile.folder / folder).rglob("*.csv")]
    cells = [
        cell.strip(' "')
        for file in files
        for row in csv.reader(file.read_text("utf-8-sig").splitlines(), delimiter=separator)
        for cell in row
    ]
    assert sum(FORMULA in cell for cell in cells) > 20
    assert [cell for cell in cells if re.match(r"[=+@]|-[^\d.i]", cell)] == []


def test_code_is_text_in_every_page_and_figure(hostile):
    for file in (*hostile.folder.rglob("*.html"), *hostile.folder.rglob("*.svg")):
        assert "<script" not in re.sub(r"<!--.*?-->", "", file.read_text()), file
    assert CODE not in hostile.results._repr_html_()


def test_latex_commands_are_text():
    table = FormattedTable("T", ["a"], "l", [[r"[\input{x}] 5% & $_#^~ <"]])
    expected = r"{[\textbackslash{}input\{x\}] 5\% \& \$\_\#\textasciicircum{}\textasciitilde{} \textless{}} \\"
    assert expected in to_latex(table, "t").decode().splitlines()


def test_passages_and_ids_are_on_the_private_page_alone(hostile):
    review, report = ((hostile.out / name).read_text() for name in ("private/review.html", "report.html"))
    highest, lowest = review.split("Highest scores")[1].split("Lowest scores")
    assert ("patient has diabetes" in highest, "sprained" in highest, "sprained" in lowest) == (True, False, True)
    assert "<h3>text:diabetes</h3>" in review
    assert f"{FORMULA}p" in review
    assert not re.search(r"patient has diabetes|sprained ankle|cmd\(\)p", report)


def test_the_methods_name_what_ran(hostile):
    text, manifest = (hostile.out / "methods.txt").read_text(), json.loads((hostile.out / "manifest.json").read_text())
    revision = next(iter(manifest["models"].values()))["revision"][:10]
    for fact in (f"flan-t5-small (revision {revision})", "the column z2", "100 bootstrap", "logistic regression"):
        assert fact in text
    assert "We always adjusted for diabetes" in text


def test_a_failure_that_does_not_set_the_verdict_is_a_warning():
    results = proximal_effect(proxy_frame(), treatment="a", outcome="y", w="w", z=["z", "z2"], bootstraps=0)
    assert answer.summary(results).endswith("It is unverified, with 2 warnings.")
    assert {check["status"] for check in wording.judged_checks(results) if check["name"] == "odds_ratio"} == {"warning"}


def test_the_event_is_named_by_its_value():
    assert wording.event(Outcome(time="t", event="alive", event_value="0")) == "alive = 0"


def test_a_notebook_shows_the_answer_its_figure_and_its_checks():
    arguments = {"treatment": "a", "time": "days", "event": "died", "propensity": "logistic", "repeats": 1}
    results = find_confounders(survival_frame(400), candidates=["x0", "x1"], **arguments)
    shown = results.where(analysis="confounders")._repr_html_()
    assert all(
        part in shown
        for part in (
            answer.summary(results, Outcome(time="days", event="died")),
            "data:image/svg+xml",
            "Proportional hazards",
        )
    )
