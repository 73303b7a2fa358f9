"""The error and the warning that are about the user's input, not about a fault in the program."""


class InputError(ValueError):
    """Bad data or settings. The command line prints the message alone, with no traceback."""


class DataWarning(UserWarning):
    """The fit succeeded, but something in the data makes its density or cells doubtful."""
