"""The optimisation loop that both networks share: schedule, mixed precision, checkpoints."""

import json
import logging
import math
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from timm.optim import Muon
from timm.utils import ModelEmaV3
from torch import Tensor, nn

from geocotton.errors import GeocottonError
from geocotton.files import replacing
from geocotton.inference.quiet import import_quietly

log = logging.getLogger(__name__)
Losses = Callable[[np.random.Generator, float], dict[str, Tensor]]
"""Computes one batch's loss terms, given that step's random numbers and the share of training done."""
_CHECKPOINT_S = 60


@dataclass(frozen=True)
class Schedule:
    """Warm-up and cosine decay, which end at ``steps`` or ``minutes``, whichever is first.

    The defaults are the CottoNet paper's, whose warm-up is 5 epochs of 150.
    """

    steps: int
    minutes: float | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 5e-5
    warm_up: float = 5 / 150
    seed: int = 0
    optimiser: Literal["adamw", "muon"] = "adamw"
    """Muon teaches a network with random weights more in the same number of steps."""

    def done(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / 60 / self.minutes if self.minutes else 0)

    def rate(self, done: float) -> float:
        if done < self.warm_up:
            return self.learning_rate * done / self.warm_up
        return self.learning_rate * (1 + math.cos(math.pi * (done - self.warm_up) / (1 - self.warm_up))) / 2


def training_device(name: str) -> torch.device:
    """``auto``, ``cpu`` or ``cuda``. A GPU that was asked for and is missing is an error."""
    if name not in ("auto", "cpu") and not torch.cuda.is_available():
        raise GeocottonError(
            f"Device {name} was asked for, but torch finds no CUDA GPU. Install a CUDA build of torch, "
            "or use --device cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that is faster than float32 on this device, if there is one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    native = import_quietly("openvino").Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return torch.bfloat16 if "BF16" in native else None


@contextmanager
def _slow_layers_in_float(network: nn.Module, device: torch.device) -> Iterator[None]:
    """On CPUs, strided and 5x5 depthwise convolutions learn many times slower in bfloat16."""

    def in_float(layer: nn.Module, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return type(layer).forward(layer, features.float()).to(features.dtype)

    slow = [
        layer
        for layer in network.modules()
        if device.type == "cpu"
        and isinstance(layer, nn.Conv2d)
        and layer.groups > 1
        and (layer.stride[0] > 1 or layer.kernel_size[0] > 3)
    ]
    for layer in slow:
        layer.forward = partial(in_float, layer)  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        for layer in slow:
            del layer.forward


def as_batch(images: list[np.ndarray], device: torch.device) -> Tensor:
    """RGB uint8 pictures as float ``[B, 3, H, W]`` in 0..1."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255


def _optimiser(learning: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in learning if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in learning if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if schedule.optimiser == "muon":
        return Muon(groups, nesterov=True)
    return torch.optim.AdamW(groups, fused=True)


def _read_checkpoint(path: Path, device: torch.device) -> dict[str, Any]:
    try:
        return torch.load(path, device, weights_only=True) if path.exists() else {}
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise GeocottonError(
            f"The checkpoint {path} is damaged, or holds more than numbers. Delete it."
        ) from error


def fit(
    network: nn.Module,
    losses: Losses,
    schedule: Schedule,
    checkpoint: Path,
    job: str,
    device: torch.device,
    mixed: bool = True,
) -> list[dict[str, float]]:
    """Train ``network`` in place and return the history of its losses.

    It ends holding a moving average of its last weights. A ``checkpoint`` left by the same ``job``
    and schedule is resumed.
    """
    job = json.dumps([job, asdict(schedule)])
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    learning = [p for p in network.parameters() if p.requires_grad]
    optimiser = _optimiser(learning, schedule)
    half = half_precision(device) if mixed else None
    scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)
    average = ModelEmaV3(network, decay=0.998, use_warmup=True, warmup_gamma=20, warmup_power=1)
    step, seconds, history = 0, 0.0, []
    if (saved := _read_checkpoint(checkpoint, device)).get("job") == job:
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        average.module.load_state_dict(saved["average"])
        step, seconds, history = saved["step"], saved["seconds"], saved["history"]
        log.info("Resuming from step %d", step)

    began, saved_at = time.monotonic() - seconds, seconds
    unread: list[Tensor] = []  # reading each loss at once would make every step wait for the GPU
    while (done := schedule.done(step, seconds)) < 1:
        step += 1
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(1 << 31)))
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(done)
        with (
            torch.autocast(device.type, half, enabled=half is not None),
            _slow_layers_in_float(network, device),
        ):
            terms = losses(rng, done)
        optimiser.zero_grad()
        values = torch.stack(list(terms.values()))
        scaler.scale(values.sum()).backward()
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(learning, 10.0, foreach=True)
        scaler.step(optimiser)
        scaler.update()
        average.update(network, step)
        unread.append(values.detach())
        seconds = time.monotonic() - began
        if seconds - saved_at > _CHECKPOINT_S or schedule.done(step, seconds) >= 1:
            saved_at = seconds
            for row in torch.stack(unread).tolist():
                history.append({"step": len(history) + 1, **dict(zip(terms, row, strict=True))})
            unread.clear()
            parts: dict[str, Any] = {"network": network, "optimiser": optimiser, "average": average.module}
            state = {name: part.state_dict() for name, part in parts.items()}
            with replacing(checkpoint) as draft:
                torch.save({**state, "job": job, "step": step, "seconds": seconds, "history": history}, draft)
            means = (f"{name} {np.mean([row[name] for row in history[-50:]]):.3f}" for name in terms)
            log.info("%.0f%% at step %d, %.1f min: %s", 100 * done, step, seconds / 60, ", ".join(means))
    network.load_state_dict(average.module.state_dict())
    network.eval().cpu()
    return history
