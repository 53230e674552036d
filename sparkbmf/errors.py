"""The errors that users are meant to read: each is one message, shown without a traceback."""


class InputError(ValueError):
    """Bad input or options. The message names the cause and the fix. Exit status 2."""


class JobError(RuntimeError):
    """A sound job that could not finish, such as one that lost its lock. Exit status 1."""
