import polars as pl

from textpci_dist.text import copies

STOCK, TEMPLATE = "No atrial fibrillation seen.", "Signed on the ward today."


def remove(rows):
    # Other patients use the stock sentence unprompted, and all use the template in both streams.
    others = [
        (f"p{i}", stream, day, f"{TEMPLATE} {STOCK * (stream == 'z')}")
        for i in range(9)
        for day, stream in enumerate("wz")
    ]
    notes = pl.DataFrame(rows + others, ["patient", "stream", "written", "text"], orient="row")
    copied = copies.copied_sentences(lambda: [copies.count_echoes(notes)], notes)
    kept = copies.without_copies(notes, copied).to_list()
    assert kept[len(rows) :] == [text for *_, text in others]
    return kept[: len(rows)]


def test_the_later_copy_goes_with_the_stock_sentence_inside_it():
    source = f"Left atrium is 4.2 cm wide. {STOCK} Trace mitral regurgitation is noted."
    later = f"Slept well all night. {source.upper()}\nPlan is home tomorrow."
    assert remove([("a", "w", 2, later), ("a", "z", 1, source)]) == [
        "Slept well all night.Plan is home tomorrow.",
        source,
    ]


def test_stock_sentences_templates_and_copies_within_a_stream_stay():
    rows = [
        ("a", "w", 1, f"{TEMPLATE} {STOCK}"),
        ("a", "w", 2, "Has a rare rash."),
        ("a", "w", 3, "Has a rare rash."),
        ("a", "z", 4, f"{TEMPLATE} {STOCK}"),
    ]
    assert remove(rows) == [text for *_, text in rows]


def test_without_dates_the_longer_note_holds_the_copy():
    rows = [("a", "w", None, "Has a rare rash. And new words too."), ("a", "z", None, "Has a rare rash.")]
    assert remove(rows) == [" And new words too.", "Has a rare rash."]


def test_a_note_that_cleaning_has_emptied_keeps_its_place():
    rows = [("a", "w", 1, ""), ("a", "w", 1, "Has a rare rash."), ("a", "z", 2, "Has a rare rash. Better today.")]
    assert remove(rows) == ["", "Has a rare rash.", " Better today."]


def test_patients_with_one_stream_do_not_make_a_template_look_rare():
    assert remove([(f"q{n}", "w", 1, "Seen in the clinic.") for n in range(30)]) == ["Seen in the clinic."] * 30
