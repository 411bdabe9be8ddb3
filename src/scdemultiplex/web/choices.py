"""What a user ticks and types on the page."""

from typing import Annotated

from pydantic import BaseModel, Field

from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.outputs.bundle import Outputs

Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]


class Choices(BaseModel, frozen=True):
    """Tags go by their ids, and `samples` and `cutoffs` by well and tag."""

    method: Method = Settings.method
    min_probability: float = Settings.min_probability  # for the joint method; the others pass over it
    use_rna: bool = True
    name: str = Outputs.prefix
    pool_name: str = ""
    unlisted: str = ""  # hashtags that the list of features lacks, with commas between them
    ticks: dict[str, bool] = {}  # where the user has changed them
    samples: dict[int, dict[str, str]] = {}
    cutoffs: dict[int, dict[str, Count]] = {}

    def for_new_counts(self) -> "Choices":
        """Only the way of calling carries over to another pool."""
        return Choices(method=self.method, min_probability=self.min_probability, use_rna=self.use_rna)
