"""The one error that reaches the user as a line of text."""


class UsageError(Exception):
    """Bad input: an address, a file or a flag. The message names the cause and never quotes a secret."""
