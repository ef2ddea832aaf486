"""Which seasons a series has, and where each step lies in them.

A *period* is the number of steps in a season. It need not be whole: a year has 52.18 weeks.
"""
