"""Call a table of counts with scanpy's hashsolo, at its defaults."""

import sys

import anndata
import pandas as pd
from scanpy.external.pp import hashsolo

counts = pd.read_csv(sys.argv[1], index_col=0)
data = anndata.AnnData(obs=counts.copy())
hashsolo(data, list(counts.columns))
data.obs["Classification"].to_csv("calls.csv")
