"""What the summary says of cells that the fitted model does not describe."""

from typing import Literal, NotRequired, TypedDict

# A list's cells differ in another tag; or have two levels of their own; or two tags meet too often.
MisfitKind = Literal["mixed_list", "two_hills", "frequent_pair"]


class Misfit(TypedDict):
    kind: MisfitKind
    samples: list[str]  # whose lists rest on the failed fit; it shows in the first
    tags: list[str]  # that sample's own tag, then the other one, if any
    share: float  # the cells that stand out, over that sample's singlets
    lowest_purity: NotRequired[float]  # of those samples, by the model that does not fit them


def misfit_groups(misfits: list[Misfit]) -> list[list[Misfit]]:
    """Those of one kind that point at one tag, as a bad tag gives a misfit in every list. The order stays."""
    groups: dict[tuple[str, str], list[Misfit]] = {}
    for misfit in misfits:
        kind, tags = misfit["kind"], misfit["tags"]
        culprit = {"mixed_list": tags[-1], "frequent_pair": tags[0], "two_hills": ""}[kind]
        groups.setdefault((kind, culprit), []).append(misfit)
    return list(groups.values())
