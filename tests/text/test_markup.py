import random
import re

import polars as pl
import pytest

from textpci_dist import note_terms
from textpci_dist.values.markup import plain_text


def rendered(note):
    return plain_text(pl.Series([note])).item()


@pytest.mark.parametrize(
    "text",
    [
        "Grip L<R. Has dementia.",
        "Height <P 3, dementia and falls, head >P 10.",
        "a <b and c> dementia",
        "Arrow <!-- then dementia",
        "New <script for dementia",
        "Her <title> is unknown, dementia",
        "Mail <jo@example.org> about dementia",
        "Falls <twice a year> and dementia",
        "pain&paralysis, ear&nothing, dementia",
    ],
)
@pytest.mark.parametrize("page", ["{}", "{}\nSeen in A&amp;E.", "<b>Note</b> {}", "<p>{}</p><!-- x --><p>End</p>"])
def test_no_word_is_lost_to_a_sign_that_is_no_markup(text, page):
    assert text in rendered(page.format(text))
    assert "dementia" in note_terms([page.format(text)])["term"]


def test_plain_text_with_any_mix_of_signs_keeps_its_words():
    rng = random.Random(0)
    words = ["gout", "script", "title", "style", "head", "textarea", "notable", "copy", "P 3", "b and c", "x1"]
    signs = ["<", "<", ">", "&", " ", " ", "\n", " < ", " > ", "<!--", "-->", "<?", "<!", " &amp; ", " &lt; "]
    notes = [
        "".join(rng.choice(words) + "".join(rng.choices(signs, k=rng.randint(1, 3))) for _ in range(12))
        for _ in range(1000)
    ]
    for note, shown in zip(notes, plain_text(pl.Series(notes)), strict=True):
        assert re.findall(r"\w+", re.sub("&(amp|lt);", " ", shown)) == re.findall(
            r"\w+", re.sub("&(amp|lt);", " ", note)
        )


def test_a_real_page_is_rendered():
    page = (
        '<!DOCTYPE html><html><head><meta charset="utf-8"><title>Export</title><style>p {color: red}</style></head>'
        "<body><!-- form 7 --><P class=Normal>No&nbsp;fever<o:p></o:p><script>if (a<b) go()</script>"
        "<table border><tr><td nowrap>EF<td>&lt;30%</table><ul><li>Gout<li>Asthma</ul></body></html>Addendum"
    )
    lines = [" ".join(line.split()) for line in rendered(page).splitlines() if line.strip()]
    assert lines == ["No fever", "EF <30%", "* Gout", "* Asthma", "Addendum"]


@pytest.mark.parametrize("tag", ["<font size=2>", "<div>", "<b>"])
def test_tags_that_are_never_closed_lose_no_word(tag):
    assert rendered("<p>" + f"{tag}word " * 3000).count("word") == 3000
