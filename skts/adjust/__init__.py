"""Adjustments: what is taken out of a series before a model sees it, and put back afterwards.

Each follows the protocol of :mod:`skts.base.adjustment`. ``adjusted`` puts them around any model.
"""
