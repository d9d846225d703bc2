"""Settings, batches, the loop and the recipes."""
