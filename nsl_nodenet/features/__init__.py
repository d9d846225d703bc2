"""From raw columns to the network's input."""
