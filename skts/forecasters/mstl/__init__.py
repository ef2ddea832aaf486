"""The arithmetic of several seasons: their average patterns, and how those change over time."""
