from textpci_dist.labelling.passages import FirstWindow, JoinedPassages, SeparatePassages

FILLER = " ".join(f"x{i}" for i in range(600))


def test_the_best_match_is_found_deep_in_a_note_with_its_negation():
    note = f"One red cell. {FILLER} ductal carcinoma {FILLER} no sign of Squamous-cell carcinomas here {FILLER}"
    first, second = JoinedPassages(("squamous cell carcinoma",), 2, 10)([note])[0].split(" ... ")
    assert first == "x599 no sign of Squamous-cell carcinomas here x0 x1 x2"
    assert "ductal carcinoma" in second


def test_a_synonym_matches_as_a_whole_word():
    choose = JoinedPassages(("atrial fibrillation", "AF"), 1, 5)
    assert choose([f"after lunch {FILLER} was in AF. Then slept"]) == ["was in AF. Then slept"]


def test_the_later_note_wins_a_tie_and_a_repeat_is_read_once():
    choose = JoinedPassages(("gout",), 2, 5)
    assert choose(["had gout", "has gout", "no gout", "no gout"]) == ["no gout ... has gout"]


def test_with_no_match_nothing_is_read():
    assert JoinedPassages(("gout",), 2, 3)(["older note of five words", "newer note"]) == []


def test_first_window_joins_notes_in_order():
    assert FirstWindow(3)(["one two", "three\nfour"]) == ["one two three"]


def test_separate_passages_cover_each_name_before_they_repeat_one():
    note = " ".join([*(f"Lymph node {number} is benign. {FILLER}" for number in range(5)), "Stage pT3 tumor."])
    first, second = SeparatePassages(("advanced cancer", "lymph node", "pT3"), (), 2, 6)([note])
    assert (first.startswith("Lymph node 0"), second.endswith("pT3 tumor.")) == (True, True)
