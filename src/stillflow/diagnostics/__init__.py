"""Turns a failure into a cause and a fix, and notices the mistakes that raise no error."""


class MistakeWarning(UserWarning):
    """The program runs, but is not doing what its author can have meant."""
