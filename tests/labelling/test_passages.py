from textpci_dist.labelling.passages import BestPassages, FirstWindow

FILLER = " ".join(f"x{i}" for i in range(600))


def test_the_best_match_is_found_deep_in_a_note_with_its_negation():
    note = f"One red cell. {FILLER} ductal carcinoma {FILLER} no sign of Squamous-cell carcinomas here {FILLER}"
    first, second = BestPassages(("squamous cell carcinoma",), 2, 10)([note]).split(" ... ")
    assert first == "x599 no sign of Squamous-cell carcinomas here x0 x1 x2"
    assert "ductal carcinoma" in second


def test_a_synonym_matches_as_a_whole_word():
    choose = BestPassages(("atrial fibrillation", "AF"), 1, 5)
    assert choose([f"after lunch {FILLER} was in AF. Then slept"]) == "was in AF. Then slept"


def test_the_later_note_wins_a_tie_and_a_repeat_is_read_once():
    choose = BestPassages(("gout",), 2, 5)
    assert choose(["had gout", "has gout", "no gout", "no gout"]) == "no gout ... has gout"


def test_with_no_match_the_latest_note_opens():
    assert BestPassages(("gout",), 2, 3)(["older note of five words", "newer note"]) == "newer note older note of five"


def test_first_window_joins_notes_in_order():
    assert FirstWindow(3)(["one two", "three\nfour"]) == "one two three"
