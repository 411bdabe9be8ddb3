"""A donor, or a name, must have one sex in all pools. The sexes are those that each run found in the RNA."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scdemultiplex.core.findings import finding
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.project.mislabelling.disagreement import CHECK_THE_SHEETS, UNLESS_ON_PURPOSE, details
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, grouped, in_pools


class SexedSample(NamedTuple):
    """A declared sample of one donor, in one pool."""

    pool: str
    name: str
    donor: str | None
    sex: str
    sheet_sex: str | None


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
    by_pools: dict[tuple[str, ...], list[tuple[list[str], str]]] = {}
    for who, group in _people(samples):
        by_sex = grouped(group, lambda sample: sample.sex)
        if len(by_sex) > 1:
            blamed = _blamed(by_sex)
            places = [f"{sex} in {join_with_and(_places(each, who), 4)}" for sex, each in by_sex.items()]
            pools = tuple(dict.fromkeys(sample.pool for sample in group if sample in blamed))
            names = [sample.name for sample in blamed]
            by_pools.setdefault(pools, []).append((names, f"{who} is {' and '.join(places)}"))
    for pools, conflicts in by_pools.items():
        names = list(dict.fromkeys(name for each, _ in conflicts for name in each))
        message = (
            f"{join_with_and(names)} {'is' if len(names) == 1 else 'are'} mislabelled. By the RNA, "
            f"{details([clause for _, clause in conflicts])}."
        )
        advice = f"{CHECK_THE_SHEETS} {UNLESS_ON_PURPOSE}"
        yield in_pools(pools, finding("sample_swap", "fail", message, advice, samples=names))


def _people(samples: list[SexedSample]) -> Iterator[tuple[str, list[SexedSample]]]:
    """Those of one donor where the sheets name both donors, and else those of one name."""
    for donor, group in grouped(samples, lambda sample: sample.donor).items():
        yield f"the donor {donor}", group
    for name, group in grouped(samples, lambda sample: sample.name).items():
        if unstated := [sample for sample in group if not sample.donor]:
            yield name, group if len({sample.donor for sample in group} - {None}) == 1 else unstated


def _blamed(by_sex: dict[str, list[SexedSample]]) -> list[SexedSample]:
    """Those that contradict the sex in the sheets; failing that, the fewer; on a tie, all."""
    group = [sample for each in by_sex.values() for sample in each]
    if len(stated := {sample.sheet_sex for sample in group} - {None}) == 1:
        return [sample for sample in group if sample.sex not in stated]
    fewest = min(map(len, by_sex.values()))
    return [sample for sample in group if len(by_sex[sample.sex]) == fewest]


def _places(samples: list[SexedSample], who: str) -> list[str]:
    return [sample.pool if sample.name == who else f"{sample.pool} ({sample.name})" for sample in samples]
