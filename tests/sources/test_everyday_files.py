"""One small study, saved in each way that people save it. Each gives the clean cohort, or a message with the fix."""

import csv
import gzip
import io
import json
from datetime import datetime, timedelta

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import changed, write_study
from textpci_dist import InputError, check, ingest, pipeline
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.values.column import fold

START, NOTE_DAYS = datetime(2020, 3, 5, 14, 30), (-20, -31, 29)
IDS = [f"{number:05d}" for number in range(7, 19)]
TABLES = {
    "patients": [
        {
            "id": patient,
            "start": START + timedelta(days=n % 4 + 10 * (n % 3 == 0)),
            "arm": ("Surgery", "Radiation")[n % 2],
            "weight": 60.25 + n / 8,
            "smoker": n % 3 == 0,
            "days": 1000 + 37 * n,
            "died": n % 4 > 0,
        }
        for n, patient in enumerate(IDS)
    ],
    # Read month-first, the last note of each patient (3 April) would precede the treatment (5 March).
    "notes": [
        {"id": patient, "day": START + timedelta(days=days), "kind": kind, "text": f'{kind}; 1,5 mg\n"café" {patient}'}
        for patient in IDS
        for days, kind in zip(NOTE_DAYS, ("Echo", "Nursing", "Echo"), strict=True)
    ],
}
STUDY = {
    "patients": {"id": "id", "index_time": "start", "covariates": ["weight", "smoker"], "include": ["weight < 61.6"]},
    "treatment": {"column": "arm", "treated": "Radiation", "control": "Surgery"},
    "outcome": {"time": "days", "event": "died"},
    "notes": {"patient": "id", "category": "kind", "time": "day"},
    "confounders": {"categories": ["Echo", "Nursing"]},
}


def spelled(rows, dates="%Y-%m-%d %H:%M", truth=("0", "1"), decimal=".", label=str, header=str, id=str):
    def cell(name, value):
        if isinstance(value, datetime):
            return dates(value) if callable(dates) else value.strftime(dates)
        if isinstance(value, bool):
            return truth[value]
        if name in ("id", "text"):
            return id(value) if name == "id" else value
        return label(str(value).replace(".", decimal))

    return [[header(name) for name in rows[0]], *([cell(*pair) for pair in row.items()] for row in rows)]


def delimited(separator=",", above=(), gaps=False, encoding="utf-8", pack=bytes, newline="\n", **spelling):
    def write(rows):
        lines, text = spelled(rows, **spelling), io.StringIO()
        if gaps:
            lines = [lines[0], [], *lines[1:3], [""] * len(lines[0]), *lines[3:], [], [" "]]
        csv.writer(text, delimiter=separator, lineterminator=newline).writerows([*above, *lines])
        return pack(text.getvalue().encode(encoding))

    return write


def parquet(change=pl.all()):  # noqa: B008
    def write(rows):
        pl.DataFrame(rows).with_columns(change).write_parquet(file := io.BytesIO())
        return file.getvalue()

    return write


def json_lines(start="", header=str, pack=bytes):
    def write(rows):
        lines = [json.dumps({header(name): value for name, value in row.items()}, default=str) for row in rows]
        return pack((start + "\r\n\n".join(lines)).encode())

    return write


def workbook(above=(), as_text=None, change=lambda sheet: None):
    def write(rows):
        book = openpyxl.Workbook()
        book.active.append(["About this export"])
        sheet = book.create_sheet("Data")
        header, *body = spelled(rows, **as_text) if as_text else [list(rows[0]), *(list(r.values()) for r in rows)]
        for row in (*above, header, *body[:2], [], *body[2:]):
            sheet.append(row)
        change(sheet)
        book.save(file := io.BytesIO())
        return file.getvalue()

    return write


def ids_as_numbers(number_format):
    def change(sheet):
        for cell in sheet["A"][1:]:
            cell.value, cell.number_format = cell.value and int(cell.value), number_format

    return change


def set_cell(column, value):
    def change(sheet):
        names = [cell.value for cell in sheet[1]]
        sheet.cell(2, 1 + next(names.index(name) for name in column if name in names), value)

    return change


def save(folder, table=None, name=None, write=None, **sections):
    paths = {}
    for kind, rows in TABLES.items():
        file, writer = (name, write) if kind == table else ("csv", delimited())
        (folder / f"{kind}.{file}").write_bytes(writer(rows))
        paths[kind] = {"path": f"{kind}.{file}"}
    return write_study(folder, changed(changed(STUDY, **paths), **sections))


def cohort_of(file):
    study = load_study(file)
    table, _ = ingest.read_patients(study, (draft := Draft(study)).faults)
    draft.faults.raise_any()
    ((_, cohort),) = pipeline.enrol(draft, plan(study), table, pl.concat(ingest.open_notes(study).batches())).cohorts
    notes = cohort.notes.select("patient", fold(cohort.notes["category"]), "written", "text").sort(pl.all())
    patients = cohort.patients.select(
        "patient", "arm", *cohort.values("covariates"), pl.exclude("patient", "arm", "left_at")
    )
    return patients.rows(), notes.rows(), cohort.attrition


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return cohort_of(save(tmp_path_factory.mktemp("clean")))


def test_the_clean_files(clean):
    patients, notes, _ = clean
    assert patients[0] == ("00007", "surgery", 60.25, 1.0, START + timedelta(days=10), 1000.0, False, False)
    assert (len(patients), len(notes)) == (11, 22)
    assert notes[0] == ("00007", "echo", START - timedelta(days=20), 'Echo; 1,5 mg\n"café" 00007')


TITLES = [["Export of 1 May, ward 3"], [], ["Made by", "the registry"]]
IN_NEW_YORK = {"time_zone": "America/New_York"}


def in_utc(spelling):
    # New York's clocks went forward on 8 March.
    return lambda time: (time + timedelta(hours=5 if time < datetime(2020, 3, 8, 2) else 4)).strftime(spelling)


def in_a_fixed_offset(rows):
    table = pl.DataFrame(rows).with_columns(pl.col(pl.Datetime).dt.replace_time_zone("America/New_York")).to_arrow()
    offset = pa.timestamp("us", "+05:30")
    fields = [field.with_type(offset) if pa.types.is_timestamp(field.type) else field for field in table.schema]
    pq.write_table(table.cast(pa.schema(fields)), file := io.BytesIO())
    return file.getvalue()


SAME = {
    "tsv": ("tsv", delimited("\t")),
    "tabs in a txt file": ("txt", delimited("\t")),
    "bars": ("csv", delimited("|")),
    "windows line ends": ("csv", delimited(newline="\r\n")),
    "gzip": ("csv.gz", delimited(pack=gzip.compress)),
    "gzipped tsv in capitals": ("TSV.GZ", delimited("\t", pack=gzip.compress)),
    "parquet": ("parquet", parquet()),
    "parquet categories": ("parquet", parquet(pl.col("^(arm|kind)$").cast(pl.Categorical))),
    "xlsx": ("xlsx", workbook()),
    "xlsx of text": ("xlsx", workbook(as_text={"truth": ("No", "Yes"), "decimal": ",", "dates": "%d.%m.%Y %H:%M"})),
    "xlsx with titles": ("xlsx", workbook(TITLES)),
    "xlsx ids shown with zeros": ("xlsx", workbook(change=ids_as_numbers("00000"))),
    "json lines": ("jsonl", json_lines()),
    "json lines with a mark and capitals": ("ndjson", json_lines("\ufeff", str.upper)),
    "gzipped json lines": ("jsonl.gz", json_lines(pack=gzip.compress)),
    "byte-order mark": ("csv", delimited(encoding="utf-8-sig")),
    "semicolons and decimal commas": ("csv", delimited(";", decimal=",")),
    "a line break in a name": ("csv", lambda rows: delimited()([row | {"Height\n(cm)": 1} for row in rows])),
    "title rows": ("csv", delimited(above=TITLES)),
    "excel's separator line": ("csv", delimited(";", above=[["sep=", ""]], decimal=",")),
    "empty rows": ("csv", delimited(gaps=True)),
    "capitals": ("csv", delimited(header=str.upper, label=str.upper)),
    "lower case": ("csv", delimited(header=str.title, label=str.lower)),
    "padding": ("csv", delimited(header=" {} ".format, label="  {}\u00a0".format, id=" {} ".format)),
    "padding with nuls": ("csv", delimited(label="{}\0\0".format)),
    "yes and no": ("csv", delimited(truth=("No", "Yes"))),
    "true and false": ("csv", delimited(truth=("FALSE", "TRUE"))),
    **{
        f"dates as {dates}": ("csv", delimited(dates=dates))
        for dates in (
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S.000"),
            *("%d-%b-%Y %H:%M", "%B %d, %Y %H:%M", "%A, %d %B %Y at %H:%M", "%d%b%Y:%H:%M:%S", "%Y%m%d %H:%M"),
        )
    },
}
WITH_A_SETTING = {
    "utc": ("csv", delimited(dates=in_utc("%Y-%m-%dT%H:%M:%SZ")), "time_zone", None, IN_NEW_YORK),
    "an offset": ("csv", delimited(dates=in_utc("%Y-%m-%d %H:%M+00:00")), "time_zone", None, IN_NEW_YORK),
    "a zone in parquet": (
        "parquet",
        parquet(pl.col(pl.Datetime).dt.replace_time_zone("America/New_York").dt.convert_time_zone("Asia/Tokyo")),
        *("time_zone", None, IN_NEW_YORK),
    ),
    "a fixed offset in parquet": ("parquet", in_a_fixed_offset, "time_zone", None, IN_NEW_YORK),
    "short years": ("csv", delimited(dates="%d/%m/%y %H:%M"), "date_format", "%d/%m/%y", {}),
    "utf-16": ("txt", delimited("\t", encoding="utf-16"), "encoding", "utf-16", {}),
    "two sheets": ("xlsx", workbook(change=lambda sheet: sheet.parent.copy_worksheet(sheet)), "sheet", "data", {}),
}
REFUSED = {
    "lost leading zeros": ("csv", delimited(id=lambda id: id.lstrip("0")), "leading zeros.*ids as text"),
    "xlsx ids as numbers": ("xlsx", workbook(change=ids_as_numbers("General")), "leading zeros.*ids as text"),
    "a zone's name": ("csv", delimited(dates="%Y-%m-%d %H:%M EST"), "time zone is a name.*time_zone"),
    "rounded ids": ("csv", delimited(id=lambda id: "1e+05" if id == IDS[1] else id), "scientific notation"),
    "a parquet duration": ("parquet", parquet(pl.col(pl.Datetime) - START), "such as days"),
    "serial days": ("csv", delimited(dates=lambda time: str(time.toordinal() - 693_594)), "count of days"),
    "half-converted dates": ("xlsx", workbook(change=set_cell(("start", "day"), "15/03/2020")), "days for months"),
    "a long number": ("xlsx", workbook(change=set_cell(("id",), 12345678901234567)), "only 15 digits"),
    "cut text": ("xlsx", workbook(change=set_cell(("arm", "text"), "x" * 32_767)), "Excel has cut"),
    "not a workbook": ("xlsx", delimited(), "not a whole xlsx"),
    "old excel": ("xls", delimited(), "Save the table as CSV"),
    "a json array": ("json", lambda rows: json.dumps(rows, default=str).encode(), "row 1: not one whole JSON object"),
    "cut json": ("jsonl", json_lines(pack=lambda content: content[:-9]), "not one whole JSON object"),
}
BOTH = pytest.mark.parametrize("table", TABLES)


@BOTH
@pytest.mark.parametrize("variant", SAME)
def test_it_gives_the_clean_cohort(tmp_path, clean, table, variant):
    assert cohort_of(save(tmp_path, table, *SAME[variant])) == clean


@BOTH
@pytest.mark.parametrize("variant", WITH_A_SETTING)
def test_the_message_names_the_setting_that_gives_the_clean_cohort(tmp_path, clean, table, variant):
    name, write, key, value, top = WITH_A_SETTING[variant]
    with pytest.raises(InputError, match=f"`{key}"):
        check(save(tmp_path, table, name, write))
    assert cohort_of(save(tmp_path, table, name, write, **top, **{table: {key: value}})) == clean


@BOTH
@pytest.mark.parametrize("variant", REFUSED)
def test_what_has_lost_data_is_refused(tmp_path, table, variant):
    name, write, message = REFUSED[variant]
    with pytest.raises(InputError, match=message) as error:
        check(save(tmp_path, table, name, write))
    assert "café" not in str(error.value)


def test_another_encoding_is_not_detected(tmp_path, clean):
    with pytest.raises(InputError, match="`encoding`"):
        check(save(tmp_path, "notes", "csv", delimited(encoding="cp1252")))
    assert (
        cohort_of(save(tmp_path, "notes", "csv", delimited(encoding="cp1252"), notes={"encoding": "cp1252"})) == clean
    )


@BOTH
def test_day_and_month_are_never_guessed(tmp_path, table):
    def early_in_the_month(rows):
        return delimited(dates=lambda time: time.replace(day=min(time.day, 12)).strftime("%d/%m/%Y"))(rows)

    with pytest.raises(InputError, match=r"day-first or month-first.*`date_format`"):
        check(save(tmp_path, table, "csv", early_in_the_month))
    study = save(tmp_path, table, "csv", early_in_the_month, **{table: {"date_format": "%d/%m/%Y"}})
    assert len(cohort_of(study)[1]) == 22


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize(("name", "write"), [("xlsx", workbook()), ("jsonl", json_lines())])
def test_a_typed_number_is_never_read_as_thousands(tmp_path, name, write, decimal):
    def mixed(rows):
        return write([row | {"weight": "60,5" if n else 1.234} for n, row in enumerate(rows)])

    study = save(tmp_path, "patients", name, mixed, patients={"decimal": decimal})
    if decimal:
        assert cohort_of(study)[0][0][2] == 1.234
    else:
        with pytest.raises(InputError, match="not a number"):
            cohort_of(study)


def test_a_json_key_that_early_lines_leave_out_is_found(tmp_path):
    def sparse(rows):
        return json_lines()([{key: row[key] for key in row if key != "kind"} for row in rows * 20] + rows)

    assert len(cohort_of(save(tmp_path, "notes", "jsonl", sparse))[1]) == 22


def test_two_quote_marks_in_an_unquoted_file_do_not_merge_rows(tmp_path):
    def unquoted(rows):
        texts = {0: '"I feel dizzy', 7: 'Height 5 ft 8"'}
        lines = spelled([row | {"text": texts.get(n, "Seen.")} for n, row in enumerate(rows)])
        return "\n".join(map("\t".join, lines)).encode()

    with pytest.raises(InputError, match=r"row 2: a quote.*`quotes = false`"):
        check(save(tmp_path, "notes", "tsv", unquoted))
    assert len(cohort_of(save(tmp_path, "notes", "tsv", unquoted, notes={"quotes": False}))[1]) == 22


def test_one_mistyped_date_does_not_settle_day_and_month(tmp_path):
    def mistyped(rows):
        return delimited()([row | {"day": "03/04/2020" if n else "01/13/2020"} for n, row in enumerate(rows)])

    with pytest.raises(InputError, match="day-first or month-first"):
        check(save(tmp_path, "notes", "csv", mistyped))


def test_a_placeholder_for_an_unknown_date_is_not_before_the_treatment(tmp_path, clean):
    def unknown(rows):
        return delimited()([row | {"day": datetime(1900, 1, 1)} if row["day"] > START else row for row in rows])

    assert cohort_of(save(tmp_path, "notes", "csv", unknown))[1] == clean[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda n: {"weight": "60,5", "days": f"1.{200 + n}"}, "thousands separator.*`decimal"),
        (lambda n: {"smoker": f"{40 + n}%"}, "number with a unit"),
        (lambda n: {"smoker": f"1950-01-{10 + n}"}, "a date, or"),
    ],
)
def test_numbers_are_not_quietly_something_else(tmp_path, changes, message):
    def write(rows):
        return delimited("\t")([row | changes(n) for n, row in enumerate(rows)])

    with pytest.raises(InputError, match=message):
        check(save(tmp_path, "patients", "tsv", write))


def test_a_file_named_after_its_patient_is_not_named(tmp_path):
    (tmp_path / "each").mkdir()
    for patient in IDS[:2]:
        (tmp_path / "each" / f"{patient}.csv").write_text("id,day,kind,text\n1,2\n")
    with pytest.raises(InputError, match="file 1 by name, row 2") as error:
        check(save(tmp_path, notes={"path": "each"}))
    assert IDS[0] not in str(error.value)


@pytest.mark.parametrize(
    "sections", [{"patients": {"include": ["60 <= weight <= 61"]}}, {"subgroups": ["61 > weight > 60"]}]
)
def test_a_chain_of_comparisons_does_not_keep_everyone(tmp_path, sections):
    with pytest.raises(InputError, match=r"chain of comparisons.*BETWEEN"):
        check(save(tmp_path, **sections))
