"""The bundle adjustment: cameras that agree on their tie points, anchored to GPS."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from geocotton.mosaic.camera import FOCAL, HEIGHT, TILT_X, TURN, to_ground
from geocotton.mosaic.flight import Flight
from geocotton.mosaic.matching import Ties

_TIE_ERROR = 0.001
"""The expected error of a tie point, as a share of a photo's long side."""
_HEIGHT_M, _TILT_RAD, _GIMBAL_RAD = 1.5, 0.2, 0.05
_CHUNK = 2000


def tie_gaps(poses: np.ndarray, ties: Ties) -> np.ndarray:
    """``[P, TIES, 2]``: metres between where the two photos put each point."""
    ground = to_ground(poses[ties.pairs], ties.points)
    return ground[:, 0] - ground[:, 1]


def _residuals(ends: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """In units of the picture, so that shrinking the whole field gains nothing."""
    width_m = (ends[..., HEIGHT] / ends[..., FOCAL]).mean(1)
    return (ground[:, 0] - ground[:, 1]) / (_TIE_ERROR * width_m[:, None, None])


@dataclass(frozen=True)
class _Problem:
    """Unknowns: six for each photo, three for each lens, and the plane that tagged heights start from."""

    columns: np.ndarray
    """``[photos, 9]``: where each pose's numbers are among the unknowns."""
    prior: sparse.csr_array
    prior_target: np.ndarray
    ties: Ties

    def linearise(self, x: np.ndarray, tolerance: float) -> tuple[sparse.csc_array, np.ndarray]:
        """Normal equations with Cauchy weights.

        Each tie moves with 18 unknowns, so they come in small blocks.
        """
        misfit = self.prior @ x - self.prior_target
        weighted = self.prior.T @ sparse.diags_array(1 / (1 + misfit**2 / 16))
        normal, gradient = (weighted @ self.prior).tocsc(), weighted @ misfit
        blocks = []
        for start in range(0, len(self.ties.pairs), _CHUNK):
            ties = self.ties[start : start + _CHUNK]
            ends = x[self.columns[ties.pairs]]
            ground = to_ground(ends, ties.points)
            base = _residuals(ends, ground)
            slopes = np.empty((*base.shape, 2, 9))
            for side, unknown in np.ndindex(2, 9):
                nudged, moved = ends.copy(), ground.copy()
                nudged[:, side, unknown] += 1e-6
                moved[:, side] = to_ground(nudged[:, side], ties.points[:, side])
                slopes[..., side, unknown] = (_residuals(nudged, moved) - base) / 1e-6
            root = 1 / np.sqrt(1 + (base**2).sum(2, keepdims=True) / tolerance**2)
            jacobian = (slopes * root[..., None, None]).reshape(len(base), -1, 18)
            blocks.append(jacobian.transpose(0, 2, 1) @ jacobian)
            pull = np.einsum("prk,pr->pk", jacobian, (base * root).reshape(len(base), -1))
            gradient += np.bincount(self.columns[ties.pairs].ravel(), pull.ravel(), len(x))
        where = self.columns[self.ties.pairs].reshape(-1, 18).astype(np.int32)
        entries = (np.concatenate(blocks).ravel(), (where.repeat(18, 1).ravel(), np.tile(where, 18).ravel()))
        return normal + sparse.csc_array(entries, normal.shape), gradient

    def cost(self, x: np.ndarray, tolerance: float) -> float:
        ends = x[self.columns[self.ties.pairs]]
        squares = (_residuals(ends, to_ground(ends, self.ties.points)) ** 2).sum(2)
        priors = 16 * np.log1p((self.prior @ x - self.prior_target) ** 2 / 16).sum()
        return tolerance**2 * np.log1p(squares / tolerance**2).sum() + priors


def adjust(
    flight: Flight, tagged: np.ndarray, poses: np.ndarray, ties: Ties, tolerances: tuple[float, ...]
) -> np.ndarray:
    """Levenberg-Marquardt from ``poses``, once for each tolerance.

    A tolerance is the number of tie errors past which a tie loses its say.
    """
    poses = np.nan_to_num(poses)
    problem = _problem(flight, tagged, poses, ties)
    x = np.zeros(problem.prior.shape[1])
    x[problem.columns] = poses
    for tolerance in tolerances:
        damping, cost = 1e-8, problem.cost(x, tolerance)
        for _ in range(15):
            normal, gradient = problem.linearise(x, tolerance)
            for _ in range(8):
                damped = normal + sparse.diags_array(damping * normal.diagonal() + 1e-9)
                trial = x - splu(damped.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(
                    gradient
                )
                if (new_cost := problem.cost(trial, tolerance)) < cost:
                    break
                damping *= 30
            else:
                break
            x, gain, cost, damping = trial, 1 - new_cost / cost, new_cost, damping / 30
            if gain < 2e-3:
                break
    return x[problem.columns]


def _problem(flight: Flight, tagged: np.ndarray, poses: np.ndarray, ties: Ties) -> _Problem:
    count = len(poses)
    _, example, lens = np.unique(
        [photo.camera for photo in flight.photos], return_index=True, return_inverse=True
    )
    columns = np.hstack([np.arange(6 * count).reshape(-1, 6), 6 * count + 3 * lens[:, None] + np.arange(3)])
    has_height = np.isfinite(tagged[:, HEIGHT])

    target, sigma = np.zeros((count, 9)), np.empty((count, 9))
    target[:, :HEIGHT], sigma[:, :HEIGHT] = (
        tagged[:, :HEIGHT],
        [[photo.gps_error_m] for photo in flight.photos],
    )
    target[:, HEIGHT] = np.where(has_height, tagged[:, HEIGHT], poses[:, HEIGHT])
    sigma[:, HEIGHT] = np.where(has_height, _HEIGHT_M, 50)
    sigma[:, TILT_X:TURN] = [
        [_TILT_RAD if photo.tilt_deg is None else _GIMBAL_RAD + np.radians(photo.tilt_deg)]
        for photo in flight.photos
    ]
    target[:, TURN], sigma[:, TURN] = poses[:, TURN], 10
    target[:, FOCAL], sigma[:, FOCAL], sigma[:, FOCAL + 1 :] = tagged[:, FOCAL], 0.03 * tagged[:, FOCAL], 0.1

    # Tagged heights are from the take-off point, and the field may slope.
    plane = 6 * count + 3 * len(example) + np.arange(3)
    scale = 1 / np.concatenate([sigma[:, :6].ravel(), sigma[example, 6:].ravel(), [4, 0.02, 0.02]])
    ground = np.column_stack([np.ones(count), tagged[:, :HEIGHT]]) * (has_height / _HEIGHT_M)[:, None]
    slope = sparse.csr_array(
        (ground.ravel(), (columns[:, HEIGHT].repeat(3), np.tile(plane, count))), (len(scale),) * 2
    )
    wanted = np.concatenate([target[:, :6].ravel(), target[example, 6:].ravel(), np.zeros(3)])
    return _Problem(columns, (sparse.diags_array(scale) + slope).tocsr(), wanted * scale, ties)
