"""Subgroups, and the rule that no two tables may differ by a handful of patients."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError
from textpci_dist.privacy.subtraction import revealing_groups
from textpci_dist.results import SMALL_COUNT
from textpci_dist.study.plan import Task
from textpci_dist.study.tables import Condition

Cohorts = Sequence[tuple[Task[Any], Cohort]]


def keep_subgroup(cohort: Cohort, subgroup: Condition) -> Cohort:
    """Keep the patients whose `in_subgroup` is true."""
    return cohort.keep_patients(cohort.patients["in_subgroup"], f"Subgroup: {subgroup.label}")


def refuse_revealing_subgroups(cohorts: Cohorts) -> None:
    """Refuse a subgroup that differs from the whole cohort, or from the other subgroups, by a handful of patients."""
    for family in _families(cohorts):
        for place in revealing_groups([cohorts[place][1].stayed.patients["patient"] for place in family], SMALL_COUNT):
            task = cohorts[family[place]][0]
            if task.subgroup and not task.control_for:
                raise InputError(
                    f"`{task.subgroup.key}` differs by so few patients from the whole cohort, or from the subgroups "
                    "before it, that subtraction would reveal their values. Remove it, or move its edge."
                )


def revealing_within_an_arm(cohorts: Cohorts) -> set[int]:
    """Return the places of the subgroups whose tables of one arm would give a handful of patients away."""
    revealing = set()
    for family in _families(cohorts):
        described = [cohorts[place][1].described.patients for place in family]
        for arm in (True, False) if "treated" in described[0] else ():
            groups = [patients.filter(treated=arm)["patient"] for patients in described]
            revealing |= {family[place] for place in revealing_groups(groups, SMALL_COUNT)}
    return revealing


def _families(cohorts: Cohorts) -> Iterator[list[int]]:
    """Yield the places of each whole cohort and its subgroups, where it has any."""
    families = defaultdict(list)
    for place, (task, _) in enumerate(cohorts):
        families[tuple((task.labels | {"subgroup": None}).values())].append(place)
    return (family for family in families.values() if len(family) > 1)
