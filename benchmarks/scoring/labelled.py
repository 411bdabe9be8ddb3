"""Pools with a truth, and their scores."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scdemultiplex.evaluation import evaluate

MEASURES = ["F-score", "ARI", "Precision", "Recall"]


def _column(path: Path) -> pd.Series:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return table.set_index(table.columns[0]).iloc[:, 0]


@dataclass(frozen=True)
class Labelled:
    name: str
    counts: pd.DataFrame
    truth: pd.Series
    groups: dict[str, str]
    peers: dict[str, pd.Series]

    def score(self, calls: pd.Series) -> pd.Series:
        """On those of the truth's cells that have a call."""
        found = evaluate(calls, self.truth[self.truth.index.isin(calls.index)], groups=self.groups)
        figures = found.f_score, found.ari, found.singlet_precision, found.doublet_recall
        return pd.Series(figures, MEASURES, dtype=float)


def read_pools(data: Path) -> list[Labelled]:
    return [
        Labelled(
            folder.name,
            pd.read_csv(folder / "counts.csv.gz", index_col=0),
            _column(folder / "truth.csv.gz"),
            _column(folder / "groups.csv").to_dict() if (folder / "groups.csv").exists() else {},
            {path.name.split(".")[0]: _column(path) for path in sorted(folder.glob("peers/*.csv.gz"))},
        )
        for folder in sorted(path.parent for path in data.glob("*/truth.csv.gz"))
    ]
