"""The exceptions that pcqa raises deliberately. Their messages are written for the user."""


class PcqaError(Exception):
    """An input cannot be processed. The message names the file and the cause."""


class UsageError(PcqaError):
    """The arguments are invalid, whatever the input files hold."""
