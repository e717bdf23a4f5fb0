import gzip

import polars as pl
import pytest

from textpci_dist import InputError
from textpci_dist.sources.corpus import Corpus
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import read_table
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece
from textpci_dist.study.tables import Notes, TableFile

CLEAN = 'id,text\n007,"two\nlines, ""quoted"""\n8,é\n'
ROWS = [("007", 'two\nlines, "quoted"'), ("8", "é")]


def read(path, **settings):
    return read_table(TableFile(path=str(path), **settings), {"id": "a.id", "text": "a.text"}).frame


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("id,text", " ID , Text "),
        "Export of 1 May, ward 3\n\n" + CLEAN + "\n,\n",
        'id;text\n007;"two\nlines, ""quoted"""\n;\n8;é',
        'extra\ttext\tid\r\n\t"two\nlines, ""quoted"""\t007\r\n\té\t8\r\n',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    assert read(tmp_path / "t.csv").select("id", "text").rows() == ROWS


def test_gzip_parquet_folders_and_globs(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    pl.DataFrame(ROWS, ["ID", "text"], orient="row").select("text", "ID").write_parquet(tmp_path / "b.parquet")
    (tmp_path / "README.md").write_text("not a table")
    (tmp_path / ".checkpoints").mkdir()
    (tmp_path / ".checkpoints/old.csv").write_text(CLEAN)
    for path, copies in (("a.csv.gz", 1), ("b.parquet", 1), ("", 2), ("*.parquet", 1), ("**/a.*", 1)):
        assert read(tmp_path / path).select("id", "text").rows() == ROWS * copies


def test_another_encoding_is_a_setting(tmp_path):
    (tmp_path / "t.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match="Set `encoding`"):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", encoding="cp1252").select("id", "text").rows() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"id,txt\n1,secret\n", r"no column 'text', which `a.text` names. Did you mean 'txt'"),
        ("t.csv", b"secret,secret2\n", "no column 'id'"),
        ("t.csv", b"88412377,Text,secret\n", "no column 'id'"),
        ("t.csv", b"id,text,TEXT\n1,a,secret\n", "more than one column 'text'"),
        ("t.csv", b'id,text\n1,"a\nb"\n2,secret,more\n', "row 4: 3 cells"),
        ("t.csv", b'id,text\n1,"secret\n2,b\n', "row 2: a quote is unclosed"),
        ("t.csv", b'id,text\n1,"secret\n2,"b"\n', "row 2: a quote is unclosed or stray"),
        ("t.csv", b"id,text\n", "no rows"),
        ("t.csv", b"", "is empty"),
        ("t.csv.gz", gzip.compress(CLEAN.encode() * 99)[:-12], "truncated or damaged gzip"),
        ("t.parquet", b"secret", "not a whole, readable Parquet"),
    ],
    ids=range(11),
)
def test_a_faulty_file_is_refused_without_quoting_it(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path / name)
    assert "secret" not in str(error.value)


def test_a_cell_past_the_limit_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n1," + "x" * 10_000_001)
    with pytest.raises(InputError, match="row 2: a cell is longer than the limit"):
        read(tmp_path / "t.csv")


def test_shards_hold_each_note_once_and_each_patient_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("textpci_dist.sources.formats.format.BATCH_ROWS", 7)
    texts = ["word " * 600_000, "", "NULL", *(f"note {i}" for i in range(97))]
    pl.DataFrame({"patient_id": [f"p{i % 30}" for i in range(100)], "text": texts}).write_csv(tmp_path / "n.csv")
    corpus = Corpus(Piece(Location.of(tmp_path / "corpus/index.parquet")))
    notes = NoteFiles.open(Notes(path=str(tmp_path / "n.csv"), all_pre_treatment=True))
    corpus.write_index([corpus.write_part(0, notes.batches(), shards=4)], shards=4)

    index = corpus.index()
    stored = pl.concat(corpus.texts(shard, part) for (shard,), part in index.group_by("shard")).sort("note")
    assert stored["text"].to_list() == texts
    assert stored["blank"].arg_true().to_list() == [1, 2]
    assert index["shard"].n_unique() == 4
    assert len(index.unique(["patient", "shard"])) == 30


@pytest.mark.parametrize("most", [1, 3, 50])
def test_slices_of_a_parquet_file_hold_each_row_once_under_its_own_number(most, tmp_path):
    notes = pl.DataFrame({"patient_id": range(70), "text": [f"note {number}" for number in range(70)]})
    notes.write_parquet(tmp_path / "notes.parquet", row_group_size=10)
    whole = NoteFiles.open(Notes(path=str(tmp_path / "notes.parquet"), all_pre_treatment=True))
    parts = whole.split(most)
    assert len(parts) == min(most, 7)
    sliced = pl.concat(batch for part in parts for batch in part.batches())
    assert sliced.drop("note").equals(pl.concat(whole.batches()).drop("note"))


def test_a_note_is_blank_only_if_all_of_it_is(tmp_path):
    space = "\n" + " " * 200
    texts = [f"{space}Severe aortic stenosis.", f"N/A{space}Has gout.", f"{space}N/A{space}", space]
    pl.DataFrame({"patient_id": list("abcd"), "text": texts}).write_csv(tmp_path / "n.csv")
    notes = pl.concat(NoteFiles.open(Notes(path=str(tmp_path / "n.csv"), all_pre_treatment=True)).batches())
    assert notes["blank"].to_list() == [False, False, True, True]


def test_a_gzip_file_that_is_cut_anywhere_or_fails_its_checksum_is_refused(tmp_path):
    whole = gzip.compress(CLEAN.encode())
    for damaged in (*(whole[:cut] for cut in range(1, len(whole))), whole[:-8] + bytes(4) + whole[-4:]):
        (tmp_path / "t.csv.gz").write_bytes(damaged)
        with pytest.raises(InputError, match="truncated or damaged gzip"):
            read(tmp_path / "t.csv.gz")
