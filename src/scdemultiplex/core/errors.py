"""The one error that users are meant to see."""

from collections.abc import Sequence

from scdemultiplex.core.wording import abridged_list

NAME_THE_HASHTAGS = "Name all the hashtags with --tags, or their samples with --samples."


class InputError(ValueError):
    """Input that has no right answer. The message names the file, the cause and the way out.

    It names an option by its flag, used like a noun, for which the web page puts its own words. A user's
    text that is not the name of a file, tag, sample or pool stands in single quotes, and so is left alone.
    """


def unclear_hashtags(
    source: str, names: Sequence[str], doubt: str, way_out: str = NAME_THE_HASHTAGS
) -> InputError:
    return InputError(
        f"Nothing in {source} says which features are hashtags, and {doubt}. "
        f"The candidates are: {abridged_list(names, 40)}. {way_out}"
    )
