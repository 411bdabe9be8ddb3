"""A summary as the rules read it: well by well, each tag beside its samples, and each size in proportion."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median, median_high

import pandas as pd

from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.result import CrossTalk, SampleSummary, Summary, TagInWell, WellSummary
from scdemultiplex.core.wording import well_title

# Sizes, as shares of a typical sample's.
SMALL_SIZE = 0.2  # careless counting of cells gives a half or a third, but seldom this
STRAY_SIZE = 0.05  # as many as a tag that stained nothing may gather by chance
NEGLIGIBLE = 0.01  # of the largest sample: so small a one has no say in what is typical

FEW_SINGLETS = 0.5  # of the cells
EMPTIED = 0.05  # of its cells: a list that a setting leaves no more is as good as empty
SLIGHT_CROSS_TALK = 0.1  # of a tag's signal: below this, it lies among the tag's background in most pools
LEAST_ALONE = 0.2  # of a tag's cells: even in an overloaded well, half are singlets
LEAST_DOUBLETS = 20  # fewer may be a few clumps of antibody


def typical_size(sizes: Iterable[float]) -> float:
    """The median of the sizes that are not negligible, which the stray cells of a large panel would sway."""
    sizes = list(sizes)
    least = NEGLIGIBLE * max(sizes, default=0)
    return median_high([size for size in sizes if size > least] or [0])


def _singlets(fit: TagInWell) -> int:
    """With those that a cutoff or a published method lost, which are no fault of the laboratory."""
    return max(fit["positive_cells"], fit["model_cells"])


def _seldom_alone(fit: TagInWell) -> bool:
    singlets, doublets = _singlets(fit), fit["doublet_cells"]
    plain = fit["status"] != "weak" or not singlets
    return plain and doublets >= LEAST_DOUBLETS and singlets < LEAST_ALONE * (singlets + doublets)


@dataclass(frozen=True, eq=False)
class TagView:
    """One tag in one well."""

    name: str
    title: str  # with the well, where there are several
    fit: TagInWell
    samples: list[SampleSummary]  # whose cells should carry it
    paired: bool  # it marks one sample together with another tag, and no sheet says so

    @property
    def cells(self) -> int:
        return _singlets(self.fit)

    @property
    def signal(self) -> bool:
        return self.fit["status"] != "absent"

    @property
    def declared(self) -> bool:
        return any(sample["declared"] for sample in self.samples)

    @property
    def seldom_alone(self) -> bool:
        return not self.paired and _seldom_alone(self.fit)


@dataclass(frozen=True)
class WellView:
    """One well. Its cells met only one another, so it is judged as a pool of its own."""

    summary: WellSummary
    place: str  # " in well 2" where there are several, and else nothing
    tags: list[TagView]
    untagged: int  # cells with no tag by the joint model, less those that RNA or genetics account for

    @property
    def paired_tags(self) -> list[list[str]]:
        return self.summary["joint"]["paired_tags"]

    @property
    def cross_talk(self) -> list[CrossTalk]:
        """That which is more than slight."""
        return [
            talk
            for talk in self.summary["joint"]["cross_talk"]
            if (talk["ratio"] if talk["strength"] is None else talk["strength"]) >= SLIGHT_CROSS_TALK
        ]

    @cached_property
    def typical(self) -> float:
        """The singlets of a typical tag."""
        return typical_size(tag.cells for tag in self.tags if tag.signal)

    @cached_property
    def used(self) -> list[TagView]:
        """The tags that mark more than stray cells."""
        least = STRAY_SIZE * self.typical
        return [tag for tag in self.tags if tag.cells > least and tag.signal]


@dataclass(frozen=True)
class PoolView:
    """The whole result."""

    summary: Summary
    wells: list[WellView]
    set_aside: Mapping[str, int]  # each sample's singlets that fell below --min-probability

    def size(self, sample: SampleSummary) -> int:
        """The sample's cells, with those that the user set aside."""
        return sample["cells"] + self.set_aside.get(sample["name"], 0)

    @cached_property
    def has_sheet(self) -> bool:
        return any(sample["declared"] for sample in self.summary["samples"])

    @cached_property
    def recovered(self) -> set[str]:
        """The samples whose tag failed, and whose cells the genetics found."""
        samples = self.summary["genetics"]["samples"] if "genetics" in self.summary else []
        return {sample["name"] for sample in samples if sample["recovered"]}

    @property
    def has_genetics(self) -> bool:
        """Whether genetics had a say in the calls."""
        return "genetics" in self.summary and self.summary["genetics"]["used"]

    @property
    def has_rna(self) -> bool:
        return "rna" in self.summary and self.summary["rna"]["used"]

    @property
    def debris(self) -> int:
        """The negatives that the RNA shows to be no cells."""
        return self.summary["rna"]["negatives"]["debris"] if "rna" in self.summary else 0

    @cached_property
    def negatives(self) -> int:
        """Those that neither the RNA nor --min-probability accounts for."""
        unstained = self.summary["rna"]["negatives"]["unstained_type"] if "rna" in self.summary else 0
        explained = sum(self.set_aside.values()) + self.debris + unstained
        return max(self.summary["classes"]["negatives"] - explained, 0)

    @property
    def has_few_singlets(self) -> bool:
        singlets = sum(map(self.size, self.summary["samples"]))
        return singlets < FEW_SINGLETS * (self.summary["cells"] - self.debris)

    @property
    def has_unnamed_donors(self) -> bool:
        return "genetics" in self.summary and bool(self.summary["genetics"]["unnamed_donors"])

    @cached_property
    def typical(self) -> Mapping[str, float]:
        """For each sample, the cells of a typical one with as many labels in the same wells."""
        groups: dict[tuple[int, ...], list[SampleSummary]] = {}
        for sample in self.summary["samples"]:
            groups.setdefault(tuple(sample["wells"]), []).append(sample)
        typical: dict[str, float] = {}
        for samples in groups.values():
            # The guess for a stored summary may leave a sample no label.
            each = typical_size(self.size(sample) / (len(sample["labels"]) or 1) for sample in samples)
            typical |= {sample["name"]: each * len(sample["labels"]) for sample in samples}
        return typical

    @cached_property
    def expected(self) -> Mapping[str, float]:
        """The sheet's expected cells, scaled to the cells recovered. Shares need two samples at least."""
        given = [(sample, cells) for sample in self.summary["samples"] if (cells := sample["expected_cells"])]
        recovered = [self.size(sample) / cells for sample, cells in given if self.size(sample)]
        if len(given) < 2 or not recovered:
            return {}
        # The median, so that one sample that went wrong does not put the others in the wrong.
        scale = median(recovered)
        return {sample["name"]: scale * cells for sample, cells in given}

    def below(self, sample: SampleSummary, share: float) -> bool:
        """Whether the sample has no more than this share of the cells that it should have."""
        name = sample["name"]
        return self.size(sample) <= share * self.expected.get(name, self.typical[name])


def samples_of(tags: Iterable[TagView]) -> list[str]:
    return list(dict.fromkeys(sample["name"] for tag in tags for sample in tag.samples))


def tags_finding(code: str, severity: Severity, tags: list[TagView], message: str, advice: str) -> Finding:
    """A finding that names these tags and their samples."""
    return finding(code, severity, message, advice, samples=samples_of(tags), tags=[tag.name for tag in tags])


def view_pool(summary: Summary, calls: pd.DataFrame) -> PoolView:
    uncertain = calls["runner_up"][(calls["reason"] == "uncertain").to_numpy()].value_counts()
    set_aside = {str(name): int(cells) for name, cells in uncertain.items() if cells}
    by_rna = {well["well"]: well["explained"] for well in summary["rna"]["wells"]} if "rna" in summary else {}
    pool, owners = PoolView(summary, [], set_aside), _owners(summary)
    fits = {(tag["name"], fit["well"]): fit for tag in summary["tags"] for fit in tag["wells"]}
    for well in summary["wells"]:
        place = f" in {well_title(well['well'], well['name'])}" if len(summary["wells"]) > 1 else ""
        paired = {tag for tags in well["joint"]["paired_tags"] for tag in tags}
        keys = [(tag["name"], well["well"]) for tag in summary["tags"]]
        tags = [
            TagView(key[0], key[0] + place, fits[key], owners.get(key, []), key[0] in paired) for key in keys
        ]
        untagged = max(well["joint"]["negatives"] - by_rna.get(well["well"], 0), 0)
        if "genetics" in summary:  # the cells that it gave to a sample are not lost
            untagged = min(untagged, pool.negatives)
        pool.wells.append(WellView(well, place, tags, untagged))
    return pool


def _owners(summary: Summary) -> dict[tuple[str, int], list[SampleSummary]]:
    """The samples of each tag in each well."""
    owners: dict[tuple[str, int], list[SampleSummary]] = {}
    for sample in summary["samples"]:
        for label in sample["labels"]:
            for tag in label["tag_names"]:
                owners.setdefault((tag, label["well"]), []).append(sample)
    return owners
