"""Weight files. They are safetensors, which hold numbers and text and cannot run code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from geocotton.errors import GeocottonError
from geocotton.files import replacing


def write_weights(path: Path, network: nn.Module, half: bool = False, **descriptions: BaseModel) -> None:
    def stored(value: Tensor) -> Tensor:
        # Batch statistics can be too small or too large for 16 bits; they are few.
        return (value.half() if half and value.ndim == 4 else value).contiguous().cpu()

    tensors = {name: stored(value) for name, value in network.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(
            save(tensors, {key: value.model_dump_json() for key, value in descriptions.items()})
        )


@contextmanager
def reading_weights(path: Path) -> Iterator[tuple[dict[str, str], dict[str, Tensor]]]:
    """A file's descriptions and tensors. If they do not fit what the block builds, the error is clear."""
    try:
        with safe_open(path, "pt") as file:
            yield file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValidationError, RuntimeError) as error:
        raise GeocottonError(
            f"{path} is not the right kind of weight file ({str(error)[:200]}). Give a .safetensors file "
            "that `geocotton train` wrote for this kind of model."
        ) from error
