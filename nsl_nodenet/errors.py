"""The one exception that means a mistake in the input rather than a bug."""


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message says where, what, and what to try."""
