"""The one error that users are meant to see."""


class InputError(ValueError):
    """Input that has no right answer. The message names the file, the cause and the way out."""
