"""Cells that carry no tag, where no tag has failed: a missing tag, empty droplets, or only dim cells.

The RNA's debris and unstained cell types are already taken out of them, so each cell has one explanation.
"""

from collections.abc import Iterator

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import counted
from scdemultiplex.diagnosis.rna import (
    HEALTHY_DEPTH,
    NOTABLE_CELLS,
    NOTABLE_SHARE,
    negatives_look_like_debris,
    untagged_cells,
)
from scdemultiplex.diagnosis.view import SMALL_SIZE, PoolView, WellView

LOST_SAMPLE = 0.5  # of a sample's cells: so many untagged ones could be that sample
ALWAYS_A_SAMPLE = 0.1  # of the well, however large its other samples are
LEAST_UNTAGGED = 0.04  # of the well: more than a well stained pool leaves
LEAST_UNTAGGED_CELLS = 10  # in a tiny pool, fewer are chance
WHOLE_SAMPLE = 0.75  # of a typical sample: a poor stain seldom misses so many
MOST_UNTAGGED = 2.0  # times the largest sample: more than that is no single sample
# Every sample's counts trail off into the background. In the labelled pools, two to seven cells fall short
# of a call for every ten singlets that barely reach one.
DIM_PER_FAINT = 0.5
LEAST_BESIDE_DIM = 0.03  # of the well: that estimate errs by less
EMPTY_BACKGROUND = 0.7  # of a cell's: samples differ by less, and a droplet with no cell holds about half


def about_untagged(pool: PoolView, well: WellView) -> Iterator[Finding]:
    """A finding if the untagged cells are enough to be a sample, and are not just dim cells."""
    if pool.has_unnamed_donors:  # the genetics have a finding of their own
        return
    if _holds_a_lost_group(pool, well):
        yield _missing_tag(pool, well)
    elif _could_be_one_sample(well):
        yield _no_whole_cells(pool, well) or _missing_tag(pool, well)


def could_hide_a_sample(well: WellView, least_share: float, dim: float = 0) -> bool:
    """Whether the untagged cells, less the `dim` ones, are that share of the well and could be a sample.

    They are measured against the smallest sample of ordinary size.
    """
    cells = well.summary["cells"]
    smallest = min((tag.cells for tag in well.used if tag.cells > SMALL_SIZE * well.typical), default=cells)
    a_sample = min(LOST_SAMPLE * smallest, ALWAYS_A_SAMPLE * cells)
    return well.untagged - dim >= max(a_sample, least_share * cells, LEAST_UNTAGGED_CELLS)


def dim_cells(well: WellView) -> float:
    """About how many of the untagged cells are stained, and only fell short of a call."""
    return DIM_PER_FAINT * well.summary["untagged"]["faint_singlets"]


def how_many(well: WellView) -> str:
    share = well.untagged / well.summary["cells"]
    return f"{well.untagged:,} cells{well.place} ({share:.0%}) carry no tag"


def rna_sentence(pool: PoolView) -> str:
    """What the RNA says of the untagged cells, to end a message with."""
    return f" {untagged_cells(pool.summary['rna'])}".rstrip() if pool.has_rna else ""


def _holds_a_lost_group(pool: PoolView, well: WellView) -> bool:
    """Whether the RNA found a group of untagged cells that may be a sample, and this well has its part."""
    groups = pool.summary["rna"]["groups"] if pool.has_rna else []
    lost = sum(group["negatives"] for group in groups if group["kind"] == "lost_sample")
    notable = lost >= max(NOTABLE_SHARE * pool.summary["cells"], NOTABLE_CELLS)
    return notable and well.untagged >= LOST_SAMPLE * lost / len(pool.wells)


def _could_be_one_sample(well: WellView) -> bool:
    largest = max((tag.cells for tag in well.used), default=0)
    return (
        could_hide_a_sample(well, LEAST_UNTAGGED)
        and could_hide_a_sample(well, LEAST_BESIDE_DIM, dim_cells(well))
        and well.untagged <= MOST_UNTAGGED * largest
    )


def _no_whole_cells(pool: PoolView, well: WellView) -> Finding | None:
    """A finding if the untagged droplets are no cells by their RNA, or else their alleles or background."""
    depth = pool.summary["rna"]["negatives"]["other_molecules"] if pool.has_rna else None
    background = well.summary["untagged"]["background"]
    ambient = pool.summary["genetics"]["ambient_droplets"] if pool.has_genetics else 0
    if depth is not None and depth >= HEALTHY_DEPTH:  # whole cells, whatever the other evidence suggests
        return None
    if depth is not None and negatives_look_like_debris(pool.summary["rna"]):
        evidence = rna_sentence(pool)
    elif 2 * ambient > sum(each.untagged for each in pool.wells):
        evidence = " Most have the alleles of ambient RNA, as debris does, and so were not rescued."
    elif background is not None and background < EMPTY_BACKGROUND:
        evidence = (
            f" They hold only {background:.0%} of a cell's background, as empty droplets and debris do."
        )
    else:
        return None
    advice = (
        "Few such droplets reach the lists. But if a sample's tag is not in the feature reference, they may "
        "be its cells."
    )
    if "rna" not in pool.summary:
        advice = f"Give the genes' matrix as --rna to be sure. {advice}"
    return finding("many_negatives", "warn", f"{how_many(well)}.{evidence}", advice)


def _missing_tag(pool: PoolView, well: WellView) -> Finding:
    cause = "A tag may be missing, or the stain missed many cells"
    if well.untagged >= WHOLE_SAMPLE * well.typical:
        cause = "A tag seems to be missing"
    message = f"{cause}: {how_many(well)}, and a typical sample has {well.typical:,.0f}."
    # The smallest sample may be partly stained, if the untagged cells would bring it nearer the typical size.
    smallest = sorted(well.used, key=lambda tag: tag.cells)[:1]
    suspects = [tag for tag in smallest if well.untagged < 2 * (well.typical - tag.cells)]
    for tag in suspects:
        message += f" The tag with the fewest is {tag.name} ({counted(tag.cells, 'cell')})."
    advice = (
        "Check that every tag that was used is in the feature reference, and in --tags if you gave that. "
        "Until then, a missing sample's doublets look like other samples' singlets."
    )
    if "rna" not in pool.summary:
        advice += " To rule out debris or an unstained cell type, give the genes' matrix as --rna."
    return finding(
        "missing_tag", "warn", message + rna_sentence(pool), advice, tags=[tag.name for tag in suspects]
    )
