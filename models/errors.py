"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file, value or option that cannot be used. The message names the cause and the cure."""
