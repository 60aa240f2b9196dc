"""Connected groups: of boxes across seams, of tied photos, of labelled areas."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def groups_of(pairs: np.ndarray, count: int) -> np.ndarray:
    """The group of each of ``count`` items, numbered from 0, given ``[n, 2]`` links."""
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return connected_components(links, directed=False)[1]
