"""The one error that users are meant to see, and the option that it is about."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scdemultiplex.core.wording import abridged_list

NAME_THE_HASHTAGS = "Name all the hashtags with --tags, or their samples with --samples."


class InputError(ValueError):
    """Input that has no right answer. The message names the file, the cause and the way out.

    The message names an option by its flag, used like a noun, and the web page puts its own words in the
    flag's place. A user's text stands in single quotes, unless it is the name of a file, tag, sample or
    pool, so that the page leaves it alone.

    `option` is the flag whose value the user must give or mend, such as "--cells", and None stands for
    INPUT. The web page shows the error at that option's field. If the error is a question, `choices` are
    the values of the option that would answer it, and the page offers them in a menu.
    """

    def __init__(self, message: str, option: str | None = None, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = choices


@contextmanager
def concerning(option: str) -> Iterator[None]:
    """Give `option` to each `InputError` that is raised inside without one. It also works as a decorator.

    Shared readers, such as that of tables, do not know which option their file came from. Their caller does.
    """
    try:
        yield
    except InputError as error:
        error.option = error.option or option
        raise


def unclear_hashtags(
    source: str, names: Sequence[str], doubt: str, way_out: str = NAME_THE_HASHTAGS
) -> InputError:
    """The question of which features are hashtags. `doubt` completes its first sentence."""
    return InputError(
        f"Nothing in {source} says which features are hashtags, and {doubt}. "
        f"The candidates are: {abridged_list(names, 40)}. {way_out}",
        "--tags",
    )
