"""The errors that users are meant to see."""


class FoldsearchError(Exception):
    """A problem that the user can fix. Its message is one line that names the cause."""


class NothingLeft(FoldsearchError):
    """Every input was skipped, each with an error of its own."""
