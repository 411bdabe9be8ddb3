"""The HTML report: one page that says whether the hashing worked, and shows why."""

from scdemultiplex.report.embedding import check_embedding
from scdemultiplex.report.page import render_report

__all__ = ["check_embedding", "render_report"]
