"""The three papers behind skts, run again with every model given the same task."""
