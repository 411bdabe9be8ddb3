"""What the summary says of cells that the fitted model does not describe, and which cells those are."""

from typing import Any, Literal, NotRequired, TypedDict

FOREIGN_SHARE = 0.06  # of a list: fewer wrong cells are within the error of its stated purity

# mixed_list     a list's cells differ in a tag that is not theirs
# stray_tag      a list's own tag is as high in other samples' cells as in many of its own
# two_hills      a list's cells have two levels of their own tag
# frequent_pair  two tags meet in doublets too often
MisfitKind = Literal["mixed_list", "stray_tag", "two_hills", "frequent_pair"]


class Misfit(TypedDict):
    kind: MisfitKind
    samples: list[str]  # whose lists are in doubt; it shows in the first
    tags: list[str]  # that sample's own tag, then the other one, if any
    share: float  # the cells that stand out, over that sample's singlets
    count: NotRequired[int]  # of the last of `tags`: see `stands_out`
    model_purity: NotRequired[float]  # what the model that does not fit would state for the first list


def stands_out(kind: MisfitKind, counts: Any, count: float) -> Any:
    """Whether cells with these counts of the misfit's last tag are the ones that it is about."""
    return counts > count if kind in ("mixed_list", "frequent_pair") else counts <= count


def describe_misfit(misfit: Misfit) -> str:
    """One sentence on what is wrong, for the finding and for the report's picture."""
    sample, tag, count = misfit["samples"][0], misfit["tags"][-1], misfit["count"]
    cells = f"{misfit['share']:.0%} of the cells of {sample} have"
    return {
        "mixed_list": f"{cells} over {count:,} counts of {tag}, which is not their tag. That is above its "
        "background in the other lists, so these or the rest may be another sample's.",
        "stray_tag": f"{cells} at most {count:,} counts of {tag}. Other samples' cells pick up as much, so "
        "these may be any sample's unstained cells.",
        "two_hills": f"{cells} at most {count:,} counts of {tag}. They form a dim group that the other "
        "samples lack, and may be another sample's.",
        "frequent_pair": f"{misfit['tags'][0]} and {tag} are in one droplet far more often than cells meet "
        "by chance, so single cells may have been set aside as doublets.",
    }[misfit["kind"]]
