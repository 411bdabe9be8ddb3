"""A donor, or a name, must have one sex in all pools. The sexes are those that each run found in the RNA."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scdemultiplex.core.wording import join_with_and
from scdemultiplex.project.mislabelling.disagreement import details, mislabelled
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, distinct, grouped


class SexedSample(NamedTuple):
    """A declared sample of one donor, in one pool."""

    pool: str
    name: str
    donor: str | None
    sex: str
    sheet_sex: str | None


class Conflict(NamedTuple):
    """One person who has both sexes."""

    blamed: list[SexedSample]
    clause: str  # for the message

    def pools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(sample.pool for sample in self.blamed))


def sexed_samples(pools: Sequence[StoredPool]) -> list[SexedSample]:
    return [
        SexedSample(pool.name, sample["name"], sample["donor"], sex, sample["sex"])
        for pool in pools
        for sample in pool.summary["samples"]
        if (sex := pool.sexes.get(sample["name"])) in ("female", "male")
        and sample["declared"]
        and "|" not in donor_key(sample["donor"])
    ]


def about_sexes(samples: list[SexedSample]) -> Iterator[ProjectFinding]:
    """One finding for each set of pools to blame, so that both halves of a swap are told together."""
    conflicts = []
    for who, group in _people(samples):
        by_sex = grouped(group, lambda sample: sample.sex)
        if len(by_sex) > 1:
            sexes = " and ".join(f"{sex} in {_where(each, who)}" for sex, each in by_sex.items())
            conflicts.append(Conflict(_blamed(group), f"{who} is {sexes}"))
    for pools, together in grouped(conflicts, Conflict.pools).items():
        names = distinct(sample.name for conflict in together for sample in conflict.blamed)
        clauses = [conflict.clause for conflict in together]
        yield mislabelled(pools, names, f". By the RNA, {details(clauses)}")


def _people(samples: list[SexedSample]) -> Iterator[tuple[str, list[SexedSample]]]:
    """Each set of samples that should be one person, with the words for that person.

    Samples of one donor should. So should samples of one name, where a sheet leaves the donor out: they are
    compared with the name's other samples too, unless those are of several donors.
    """
    for donor, group in grouped(samples, lambda sample: sample.donor).items():
        yield f"the donor {donor}", group
    for name, group in grouped(samples, lambda sample: sample.name).items():
        stated_donors = {sample.donor for sample in group} - {None}
        if without_donor := [sample for sample in group if not sample.donor]:
            yield name, group if len(stated_donors) == 1 else without_donor


def _blamed(group: list[SexedSample]) -> list[SexedSample]:
    """Those that contradict the sex in the sheets; failing that, those of the rarer sex; on a tie, all."""
    if len(stated := {sample.sheet_sex for sample in group} - {None}) == 1:
        return [sample for sample in group if sample.sex not in stated]
    sexes = [sample.sex for sample in group]
    return [sample for sample in group if 2 * sexes.count(sample.sex) <= len(group)]


def _where(samples: list[SexedSample], who: str) -> str:
    """Their pools, each with the sample's name unless the message is about that name."""
    return join_with_and(
        [each.pool if each.name == who else f"{each.pool} ({each.name})" for each in samples], 4
    )
