"""A plan's split as a PyTorch dataset. The only module that imports torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, default_collate
from torch.utils.data._utils.collate import default_collate_fn_map

from mnistlab.samples import Samples


class TorchSamples(Dataset[tuple[torch.Tensor, ...]]):
    """Gives (x, y), or (x,) without labels, as `TensorDataset` does."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, ...]:
        return tuple(self.__getitems__([index])[0])

    def __getitems__(self, indices: Sequence[int]) -> "_Batch":
        part = self._samples[np.asarray(indices, np.int64)]
        return _Batch([torch.from_numpy(array) for array in (part.x(), part.y()) if array is not None])


class _Sample(tuple[torch.Tensor, ...]):
    """Its type tells `default_collate` that the batch is already stacked."""


class _Batch(Sequence[Any]):
    """A list of samples to a custom `collate_fn`, and ready tensors to the default one."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Batch([tensor[index] for tensor in self.tensors])
        return _Sample(tensor[index] for tensor in self.tensors)


def _collate(batch: Sequence[_Sample], **_: Any) -> Any:
    return (
        batch.tensors if isinstance(batch, _Batch) else default_collate([tuple(sample) for sample in batch])
    )


# The way to extend collation that `default_collate` documents.
default_collate_fn_map[_Sample] = _collate
