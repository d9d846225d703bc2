"""How a source spells what can be read in two ways."""

from nsl_nodenet.readers.options import ReadOptions


class Conventions:
    """Starts from the user's flags, and learns from cells that can be read in only one way.

    One instance serves all of a source's columns and chunks.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.decimal = options.decimal
        self.date_order = options.date_order
