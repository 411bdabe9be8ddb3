"""The figures' numbers, against plain pandas. Plotly checks each figure's form as it is made."""

import numpy as np
import pandas as pd
import pytest

from scdemultiplex import InputError, demultiplex, plots
from scdemultiplex.simulation import simulate_counts


def clr(counts):
    return np.log1p(counts / np.exp(np.log1p(counts).mean()))


def in_two_wells(counts):
    return counts.set_axis([f"{barcode[:-2]}-{row % 2 + 1}" for row, barcode in enumerate(counts.index)])


def test_bars_count_each_assignment(clean):
    figure = plots.cells(clean)
    drawn = dict(zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True))
    assert drawn == clean.calls["assignment"].value_counts().to_dict()


def test_a_histogram_holds_every_cell_in_its_range_of_counts(clean):
    bars, *_, cutoff = plots.histogram(clean, "HTO_2").data
    counts = clean.pool.counts[:, 1]
    assert [cells for cells, _, _ in bars.customdata] == [
        np.count_nonzero((low <= counts) & (counts <= high)) for _, low, high in bars.customdata
    ]
    assert sum(cells for cells, _, _ in bars.customdata) == len(counts)
    assert cutoff.x[0] == pytest.approx(clean.summary["tags"][1]["wells"][0]["cutoff"], abs=1e-3)


def test_the_heat_map_holds_mean_clr_values(clean):
    figure = plots.heatmap(clean)
    values = clr(pd.DataFrame(clean.pool.counts, index=clean.calls.index))
    means = values.groupby(clean.calls["assignment"], observed=True).mean()
    np.testing.assert_allclose(figure.data[0].z, means.loc[list(figure.layout.yaxis.ticktext)], atol=0.051)


@pytest.mark.parametrize("samples", [None, {"both": ["HTO_1", "HTO_3"]}])
def test_each_doublet_is_counted_under_its_pair(samples):
    result = demultiplex(simulate_counts(2000, 6)[0], samples=samples)
    figure = plots.doublets(result)
    drawn = {
        frozenset((row, column)): cells
        for row, line in zip(figure.layout.yaxis.ticktext, figure.data[0].z, strict=True)
        for column, cells in zip(figure.layout.xaxis.ticktext, line, strict=True)
        if cells
    }
    doublets = result.calls.query("classification == 'Doublet'")
    pairs = pd.Series(map(frozenset, zip(doublets["first_sample"], doublets["second_sample"], strict=True)))
    assert drawn == pairs.value_counts().to_dict()


def test_the_few_pairs_of_two_wells_are_bars():
    result = demultiplex(in_two_wells(simulate_counts(2000, 2)[0]))
    figure = plots.doublets(result)
    doublets = result.calls.index[result.calls["classification"] == "Doublet"]
    assert dict(zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True)) == {
        f"HTO_1_well{well} &amp; HTO_2_well{well}": doublets.str.endswith(well).sum() for well in "12"
    }


def test_probabilities_and_stages_count_every_cell(clean):
    assert sum(sum(trace.customdata) for trace in plots.probabilities(clean).data) == len(clean.calls)
    final = {trace.name: trace.x[-1] for trace in plots.stages(clean).data}
    assert final == clean.calls["classification"].value_counts().to_dict()


@pytest.mark.parametrize("design", ["plain", "wells", "combinations"])
def test_each_sample_lies_by_its_name_on_the_ring(design):
    counts, samples = simulate_counts(2000, 4)[0].assign(HTO_9=0), None
    if design == "wells":
        counts = in_two_wells(counts)
    if design == "combinations":
        counts["HTO_1"] += counts["HTO_3"]
        samples = {"alone": "HTO_1", "both": "HTO_1+HTO_3"}
    result = demultiplex(counts, samples=samples, method="cutoff")
    figure = plots.tag_map(result)
    names = {name.text: (name.x, name.y) for name in figure.layout.annotations}
    assert not any("HTO_9" in name for name in names)
    assert len(figure.data[2:]) == (8 if design == "wells" else 4)
    for trace in figure.data[2:]:
        np.testing.assert_allclose(np.median([trace.x, trace.y], axis=1), names[trace.name], atol=0.3)
    assert sum(len(trace.x) for trace in plots.tag_map(result, color="class").data) == len(counts)


def test_two_used_tags_among_many_are_the_axes_and_the_only_bars():
    result = demultiplex(simulate_counts(1000, 2)[0].assign(**{f"HTO_{n}": 0 for n in range(3, 31)}))
    assert plots.tag_map(result).layout.yaxis.title.text == "HTO_2 count"
    assert plots.cells(result).layout.yaxis.ticktext == ("HTO_1", "HTO_2", "Doublet", "Negative")
    assert plots.heatmap(result).layout.xaxis.ticktext == ("HTO_1", "HTO_2")


def test_umap_keeps_the_samples_apart():
    pytest.importorskip("umap", exc_type=ImportError, reason="the extra umap is not installed")
    result = demultiplex(simulate_counts(400, 3)[0])
    samples = plots.tag_map(result, embedding="umap").data[2:]
    centres = np.array([np.median([trace.x, trace.y], axis=1) for trace in samples])
    for own, trace in enumerate(samples):
        distances = np.linalg.norm(np.column_stack([trace.x, trace.y])[:, None] - centres, axis=2)
        assert np.mean(distances.argmin(axis=1) == own) > 0.95


def test_a_figure_that_cannot_be_drawn_says_why():
    result = demultiplex(in_two_wells(simulate_counts(1000, 3)[0]), method="cutoff")
    assert plots.histogram(result, "HTO_1", well=2).layout.title.text == "HTO_1, well 2"
    with pytest.raises(InputError, match="well=: 1 and 2"):
        plots.histogram(result, "HTO_1")
    with pytest.raises(InputError, match="The tags are HTO_1, HTO_2 and HTO_3"):
        plots.histogram(result, "HTO_9")
    with pytest.raises(InputError, match="joint"):
        plots.probabilities(result)
    with pytest.raises(InputError, match="color"):
        plots.tag_map(result, color="tag")
