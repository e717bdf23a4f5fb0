"""The manual's examples, run as they are written."""

import doctest
import re
import shlex
import tomllib
from pathlib import Path

import polars as pl
import pytest

import textpci_dist
from tests.support import TEXT_STUDY, changed, write_study
from textpci_dist.cli import main, parser
from textpci_dist.study.draft import fields_at
from textpci_dist.study.loading import StudyFile, validate
from textpci_dist.study.sweep import cells_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MIMIC_STUDY = ROOT / "docs/mimic-study.md"


def blocks(language, pages=PAGES):
    pattern = rf"(?ms)^ *```{language}\n(.*?)^ *```"
    return [block for page in pages for block in re.findall(pattern, page.read_text())]


def commands(pages=PAGES):
    lines = (line for block in blocks("sh", pages) for line in block.splitlines())
    return [words[1:] for words in (shlex.split(line, comments=True) for line in lines) if words[0].endswith("textpci")]


def make_the_decisions(page):
    text = Path("study.toml").read_text()
    for old, new in re.findall(r"-(.*)\n\+(.*)", *blocks("diff", page)):
        assert text.count(f"\n{old}\n") == 1
        text = text.replace(f"\n{old}\n", f"\n{new}\n")
    Path("study.toml").write_text(text)


@pytest.mark.slow
def test_the_road_from_a_mimic_folder_to_a_verified_answer(shared_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate, init, check, run, review, run_again = commands([MIMIC_STUDY])
    assert [main(simulate), main(init)] == [0, 0]
    make_the_decisions([MIMIC_STUDY])
    assert [main(check), main(run)] == [0, 0]
    estimates, terms = pl.read_csv("results/estimates.csv"), pl.read_csv("results/terms.csv")
    assert estimates.filter("primary")["verdict"].item() == "unverified"
    assert estimates.filter(method="cox", adjustment="structured")["ci_high"].item() < 0.8
    assert {"text:dementia", "text:anemia", "text:frailty"} <= set(terms.filter("in_intersection")["term"])

    Path("study.toml").write_text(Path("study.toml").read_text() + blocks("text", [MIMIC_STUDY])[0])
    assert main(review) == 0
    exec(*blocks("python", [MIMIC_STUDY]), {})
    assert main(run_again) == 0
    answer = pl.read_csv("results/estimates.csv").filter("primary").row(0, named=True)
    assert (answer["verdict"], answer["ci_low"] < 0.8 < answer["ci_high"]) == ("pass", True)


@pytest.mark.slow
def test_the_road_from_two_files_to_a_report(shared_ray, reference_data, tmp_path, monkeypatch, capsys):
    page = [ROOT / "docs/first-study.md"]
    monkeypatch.chdir(tmp_path)
    Path("tcga").symlink_to(reference_data / "tcga")
    init, check, run = commands(page)

    assert main(init) == 0
    make_the_decisions(page)
    assert main(check) == 0
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line for line in blocks("text", page)[0].splitlines() if line.split() not in printed] == []
    assert main(run) == 0
    assert "in 458 patients" in Path("results/report.html").read_text()
    assert "text:anaplastic" in Path("results/private/review.html").read_text()


@pytest.mark.parametrize(
    "code", blocks("python", [page for page in PAGES if page != MIMIC_STUDY]), ids=lambda code: code.split()[3]
)
def test_python_examples_print_what_their_comments_say(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^print.*# (.*)$", code)


def test_commands_have_real_flags():
    assert len([parser().parse_args(command) for command in commands()]) > 5


@pytest.mark.parametrize("example", blocks("toml"), ids=lambda example: example.split()[0])
def test_study_examples_are_valid(example, tmp_path):
    settings = tomllib.loads(example)
    if "semi_synthetic" in settings:
        settings |= changed(TEXT_STUDY, treatment=None, outcome=None, patients={"covariates": ["age", "sex"]})
    if "sweep" in settings:
        cells = cells_of(StudyFile.read(write_study(tmp_path, TEXT_STUDY | settings)))
        assert [cell.study for cell in cells if isinstance(cell.study, Exception)] == []
    else:
        assert validate(settings, source="the manual")


def test_every_key_of_a_study_is_in_the_manual():
    manual = " ".join(page.read_text() for page in PAGES)
    places = [(), ("proximal", "w"), *((name,) for name in fields_at(()) if fields_at((name,)))]
    assert [key for place in places for key in fields_at(place) if not re.search(rf"[`.\[\n]{key}\b", manual)] == []


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def is_sound(page, file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    pattern = r"\]\((?!http)([^)#]*)#?([^)]*)\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, page.read_text())]
    assert links
    assert [link for link in links if not is_sound(*link)] == []


@pytest.mark.parametrize("name", [name for name in textpci_dist.__all__ if name.islower()])
def test_each_public_function_has_an_example_that_runs(shared_ray, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(getattr(textpci_dist, name))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
