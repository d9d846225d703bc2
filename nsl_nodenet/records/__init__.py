"""TFRecords in NSL's layout."""
