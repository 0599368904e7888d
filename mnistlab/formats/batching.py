"""What the TensorFlow and DL4J writers share: whole batches, shares of work, and classes from 0."""

from mnistlab.errors import ExportError
from mnistlab.formats.reading import MAX_CLASSES
from mnistlab.formats.writing import Job
from mnistlab.samples import Samples

SHARE_BYTES = 2**26
_PIECE_BYTES = 2**21


def whole_batches(samples: Samples, batch_size: int, target_bytes: int = _PIECE_BYTES) -> int:
    """The most samples in whole batches that fit in `target_bytes`, and at least one batch."""
    return batch_size * max(1, target_bytes // (batch_size * samples[:1].nbytes))


def shares(samples: Samples, batch_size: int = 1, finer: int = 1) -> list[Samples]:
    """A task's worth each. They depend on the data alone, so any number of workers writes the same bytes."""
    return samples.cut(whole_batches(samples, batch_size, SHARE_BYTES // finer))


def class_count(job: Job) -> int:
    """The classes of a consumer for which class k is label k; 0 without labels."""
    present = [samples.labels for samples in job.splits.values() if samples.labels is not None]
    if not present:
        return 0
    low, high = min(int(one.min()) for one in present), max(int(one.max()) for one in present)
    if low < 0 or high >= MAX_CLASSES:
        raise ExportError(
            f"The {job.format} format needs labels from 0 to {MAX_CLASSES - 1:,}, but they run from "
            f"{low:,} to {high:,}. Set renumber."
        )
    return 1 + max([high, *(label for label in job.class_names if label < MAX_CLASSES)])
