"""A first, untilted placing of the photos, and the rejection of pairs that the others contradict."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import splu

from geocotton.graph import groups_of
from geocotton.mosaic.camera import FOCAL, HEIGHT, TURN
from geocotton.mosaic.flight import Flight
from geocotton.mosaic.matching import Ties


def difference_matrix(pairs: np.ndarray, count: int) -> sparse.csr_array:
    """Gives, for each pair, its second photo's value less its first's."""
    rows = np.repeat(np.arange(len(pairs)), 2)
    return sparse.csr_array((np.tile([-1.0, 1.0], len(pairs)), (rows, pairs.ravel())), (len(pairs), count))


def robust_solve(
    matrix: sparse.csr_array, wanted: np.ndarray, tolerance: float, damping: float = 1e-9
) -> np.ndarray:
    """``[columns, k]`` values for ``[rows, k]`` targets, with little say for rows past ``tolerance``."""
    weights = np.ones(len(wanted))
    for _ in range(8):
        weighted = matrix.T @ sparse.diags_array(weights)
        values = splu(
            (weighted @ matrix + damping * sparse.eye_array(matrix.shape[1])).tocsc(), "MMD_AT_PLUS_A"
        ).solve(weighted @ wanted)
        weights = 1 / (1 + ((matrix @ values - wanted) ** 2).sum(1) / tolerance**2)
    return values


def tagged_poses(flight: Flight, origin: np.ndarray) -> np.ndarray:
    """Poses from tags alone, with NaN for a height or a turn that they do not give."""
    poses = np.zeros((len(flight.photos), 9))
    poses[:, :HEIGHT], poses[:, HEIGHT] = flight.xy - origin, flight.heights_m
    poses[:, TURN] = -np.radians(np.array([photo.yaw_deg for photo in flight.photos], float))
    poses[:, FOCAL] = [photo.focal for photo in flight.photos]
    return poses


def rough_poses(tagged: np.ndarray, ties: Ties) -> np.ndarray:
    """Turn, scale and shift of each tied photo from its neighbours; each group is then laid on its GPS."""
    count = len(tagged)
    points = (ties.points @ (1, 1j)) / tagged[ties.pairs, FOCAL][..., None]
    centres = points.mean(2)
    first, second = np.moveaxis(points - centres[..., None], 1, 0)
    step = (first * second.conj()).sum(1) / (np.abs(second) ** 2).sum(1)

    # Angles wrap, so they are first chained along a tree, and only the misfit is averaged.
    group = groups_of(ties.pairs, count)
    edges = sparse.csr_array((np.arange(1, len(step) + 1), tuple(ties.pairs.T)), (count, count))
    edges = (edges - edges.T).todok()
    turn = np.zeros(count)
    for root in np.unique(group[ties.pairs], return_index=True)[1]:
        order, parent = breadth_first_order(abs(edges.tocsr()), ties.pairs.flat[root])
        for photo in order[1:]:
            edge = int(edges[parent[photo], photo])
            turn[photo] = turn[parent[photo]] + np.sign(edge) * np.angle(step[abs(edge) - 1])
    difference = difference_matrix(ties.pairs, count)
    misfit = np.log(step * np.exp(-1j * (difference @ turn)))
    scale = np.exp(
        robust_solve(difference, np.column_stack([misfit.real, misfit.imag]), 0.1) @ (1, 1j) + 1j * turn
    )
    gap = (scale[ties.pairs] * centres) @ (1, -1)
    place = robust_solve(difference, np.column_stack([gap.real, gap.imag]), 0.05) @ (1, 1j)

    poses, gps = tagged.copy(), tagged[:, :HEIGHT] @ (1, 1j)
    for label in np.unique(group[ties.pairs]):
        own = group == label
        local, wanted = place[own] - place[own].mean(), gps[own] - gps[own].mean()
        fit = (wanted * local.conj()).sum() / ((np.abs(local) ** 2).sum() + 1e-12)
        laid = fit * local + gps[own].mean()
        poses[own, :HEIGHT] = np.column_stack([laid.real, laid.imag])
        poses[own, HEIGHT], poses[own, TURN] = np.abs(fit * scale[own]).clip(0.5), np.angle(fit * scale[own])
    return poses
