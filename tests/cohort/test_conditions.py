"""Conditions against SQLite, on generated tables."""

import random
import sqlite3

import polars as pl
import pytest

from tests.support import table
from textpci_dist import InputError
from textpci_dist.cohort.conditions import satisfies
from textpci_dist.study.tables import Condition

VALUES = {
    "age": [9, 10, 18.5, 65, 100],
    "smoker": ["Yes", "No"],
    "site": ["North", "south", "St Mary's", "age > 1"],
    "code": ["0389", "4280", "42731"],
    "seen": ["2019-12-31", "2020-01-01", "2020-03-15"],
}


def quoted(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def predicate(rng):
    name = rng.choice(list(VALUES))
    one, other = (quoted(rng.choice(VALUES[name])) for _ in range(2))
    no = rng.choice(["", "NOT "])
    forms = [f"{name} = {one}", f"{one} <> {name}", f'"{name}" {no}IN ({one}, {other})', f"{name} IS {no}NULL"]
    if name in ("age", "seen"):
        forms += [f"{name} >= {one}", f"{one} > {name}", f"{name} {no}BETWEEN {one} AND {other}"]
    if name == "age":
        forms += [f"age * 2 > {one}", f"coalesce(age, 0) < {one}"]
    elif name != "seen":
        forms += [
            f"{name} {no}LIKE '{one[1]}%'",
            f"lower({name}) {no}LIKE '%{one[-2]}'",
            f"lower({name}) = {one.lower()}",
        ]
    return rng.choice(forms)


def condition(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return predicate(rng)
    left, right = condition(rng, depth - 1), condition(rng, depth - 1)
    return f"{rng.choice(['', 'NOT '])}({left} {rng.choice(['AND', 'OR'])} {right})"


@pytest.mark.parametrize("seed", range(3))
def test_conditions_keep_the_rows_that_sqlite_does(seed):
    rng, database = random.Random(seed), sqlite3.connect(":memory:")
    columns = {name: rng.choices([*values, None], k=60) for name, values in VALUES.items()}
    database.execute(f"create table t ({', '.join(f'{name} collate nocase' for name in columns)})")
    database.executemany("insert into t values (?, ?, ?, ?, ?)", zip(*columns.values(), strict=True))
    cells = table(**{name: ["" if cell is None else str(cell) for cell in own] for name, own in columns.items()})
    for sql in (condition(rng) for _ in range(100)):
        expected = [bool(met) for (met,) in database.execute(f"select {sql} from t")]
        assert satisfies(cells, Condition(sql, "include", sql)).fill_null(False).to_list() == expected, sql


@pytest.mark.parametrize(
    "sql", ["flag", "flag = 1", "flag = 'yes'", "flag IN ('Y')", "flag = TRUE", "flag NOT LIKE 'F%'"]
)
def test_yes_or_no_however_it_is_asked(sql):
    assert satisfies(table(flag=["TRUE", "FALSE"]), Condition(sql, "include", sql)).equals(pl.Series([True, False]))


def test_stray_text_among_numbers_is_never_compared_as_text():
    with pytest.raises(InputError, match="not a number"):
        satisfies(table(age=["9", "10", ">89"]), Condition("age > '18'", "include", ""))


PATIENTS = table(
    age=["40", "55", "70"],
    sex=["M", "F", "M"],
    code=["A1", "12", "B"],
    seen=["2019-12-31", "2020-01-01", "2021-03-15"],
    born=["1980-01-02", "1965-01-02", "1950-01-02"],
)
CHAINS = ["50 <= age <= 65", "65 > age > 50", "0 < age < 1", "50 < age = 55", "age = 40 = 55", "(50 <= age) <= 65"]
CHAINS += ["'2020-01-01' <= seen < '2021-01-01'", "50 < age * (1 + 1) < 130", "age BETWEEN 50 AND 65 < 70"]


@pytest.mark.parametrize("around", ["{}", "NOT ({})", "sex = 'F' OR ({} AND age > 1)", "CASE WHEN {} THEN true END"])
@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_of_comparisons_is_refused(around, chain):
    with pytest.raises(InputError, match=r"`include` has a chain.*BETWEEN"):
        satisfies(PATIENTS, Condition(around.format(chain), "include", ""))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("seen > 2020-01-15", "compares dates with numbers"),
        ("seen BETWEEN 2019 AND 2020", "compares dates with numbers"),
        ("seen - born > 6570", "compares spans of time with numbers"),
        ("1 <> sex", "compares text with numbers"),
        ("age > 1 AND 'age' <> 55", "two fixed values"),
        ("age <> (40 OR 55)", "joins numbers"),
        ("age NOT IN (30, 40-60)", "subtracts"),
        ("age <> 40-60", "subtracts"),
        ("age > 60 OR age = NULL", "IS NULL"),
        ("age > 60 OR age NOT IN (40, NULL)", "IS NULL"),
    ],
)
def test_what_sql_would_answer_wrongly_is_refused(sql, message):
    with pytest.raises(InputError, match=message):
        satisfies(PATIENTS, Condition(sql, "include", ""))


@pytest.mark.parametrize(
    "sql",
    [
        "age BETWEEN 50 AND 65 AND sex <> '1 < 2 < 3'",
        "(age > 50) = (age < 65)",
        "CASE WHEN sex = 'M' THEN 0 ELSE age END > 50",
        "50 < CASE WHEN sex = 'M' THEN 0 ELSE age END",
        "CAST(age > 50 AS INT) + CAST(age < 65 AS INT) >= 2",
        "age = 60 - 5 * 1 /* 50 < age < 60 */",
        "UPPER(sex) <> 'M'",
        r"code !~ '\D'",
        "STRFTIME(seen, '%Y') = '2020'",
        "seen - born BETWEEN INTERVAL '18000 days' AND INTERVAL '22000 days'",
    ],
)
def test_conditions_that_only_the_second_patient_meets(sql):
    assert satisfies(PATIENTS, Condition(sql, "include", "")).to_list() == [False, True, False]


def test_a_quoted_number_matches_a_float():
    assert satisfies(table(site=[1.0, 2.0]), Condition("site <> '1'", "include", "")).to_list() == [False, True]
