"""A quantile regression forest (Meinshausen, 2006), as plain arrays that can be stored."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

_N_TREES, _DEPTH = 24, 20
_SAMPLE = (np.arange(8) + 0.5) / 8
"""The quantiles that stand for the targets in a leaf."""


class Forest(NamedTuple):
    """The arrays have a row for each node of each tree. A leaf is its own child."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    samples: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, leaf_size: int) -> "Forest":
        """Grow trees that tell apart both the level of ``y`` and its spread."""
        tamed = np.arcsinh(y / (np.abs(y).mean() or 1))
        model = ExtraTreesRegressor(
            _N_TREES,
            max_depth=_DEPTH,
            min_samples_leaf=leaf_size,
            max_features=1 / 3,
            random_state=0,
        )
        model.fit(X, np.column_stack([tamed, np.abs(tamed)]))
        trees, order = [each.tree_ for each in model.estimators_], y.argsort()
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        parts = []
        for tree, root, leaves in zip(trees, roots, model.apply(X[order]).T):
            children = np.column_stack([tree.children_left, tree.children_right])
            children = root + np.where(children < 0, np.arange(len(children))[:, None], children)
            counts = np.bincount(leaves, minlength=len(children))[:, None]
            ranks = (counts.cumsum(axis=0) - counts * (1 - _SAMPLE)).astype(np.intp)
            samples = y[order[leaves.argsort(kind="stable")]].take(ranks, mode="clip")
            parts.append((tree.feature.clip(0), tree.threshold, children, samples))
        kinds = np.int16, np.float32, np.int32, np.float32
        return cls(roots, *(np.concatenate(x, dtype=kind) for x, kind in zip(zip(*parts), kinds)))

    def quantiles(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Those of the training targets that share a leaf with each row."""
        nodes, firsts = np.tile(self.roots, (len(X), 1)), X.shape[1] * np.arange(len(X))[:, None]
        for _ in range(_DEPTH):
            is_right = X.take(firsts + self.features.take(nodes)) > self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + is_right)
        pooled = np.sort(self.samples[nodes].reshape(len(X), -1))
        return pooled[:, (levels * pooled.shape[1]).astype(np.intp)]
