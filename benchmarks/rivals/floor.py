"""The least that a Python caller could take: import the usual libraries, read the table and write one."""

import sys

import numpy as np
import pandas as pd
import scipy.special  # noqa: F401
import typer  # noqa: F401

counts = pd.read_csv(sys.argv[1], index_col=0)
pd.DataFrame({"call": counts.columns[np.argmax(counts.to_numpy(), axis=1)]}, counts.index).to_csv("calls.csv")
