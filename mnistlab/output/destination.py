"""Guards the place an export goes to: only an earlier, untouched export is ever replaced."""

from pathlib import Path

from mnistlab.dataset import Dataset
from mnistlab.errors import ExportError, MnistlabError
from mnistlab.output.verify import opened


def check_destination(target: Path, dataset: Dataset, force: bool) -> None:
    if not target.exists() or (
        target.is_dir() and target.suffix.lower() != ".zip" and not any(target.iterdir())
    ):
        return
    paths = dataset.info.paths
    may_be_read = dataset.info.format == "export" and any(map(target.is_relative_to, paths))
    if may_be_read or any(path.is_relative_to(target) for path in paths):
        raise ExportError(f"{target} is part of the source, which is only ever read. Choose another place.")
    try:
        with opened(target) as earlier:
            strangers = earlier.strangers()
    except MnistlabError:
        raise ExportError(
            f"{target} exists and is not an earlier export, so it is left alone. Choose another place."
        ) from None
    if strangers:
        raise ExportError(
            f"{target} holds {strangers[0]}, which is not part of that export, so it is left alone. "
            "Move that away, or choose another place."
        )
    if not force:
        raise ExportError(
            f"{target} already holds an export. Choose another place, or replace it with --force (force=True)."
        )


def put_in_place(finished: Path, target: Path) -> None:
    """`finished` is in a scratch folder, whose removal takes the replaced export with it."""
    if not target.exists() or (target.is_file() and finished.is_file()):
        finished.replace(target)
    elif target == Path.cwd():
        raise ExportError(
            f"{target} is the working folder, which cannot be replaced. Name a folder inside it."
        )
    else:
        replaced = target.rename(finished.with_name("replaced"))
        try:
            finished.rename(target)
        except BaseException:
            replaced.rename(target)
            raise
