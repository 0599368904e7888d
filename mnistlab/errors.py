"""The one family of errors that bad input or settings can cause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class MnistlabError(Exception):
    """Base of every error that bad input or settings can cause."""


class SourceError(MnistlabError):
    """A file is missing, damaged or not a dataset of images."""


class HintNeeded(SourceError):
    """The files leave a question open that a hint to `load` settles."""

    def __init__(self, message: str, hint: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.hint = hint
        self.choices = tuple(choices)


class SettingError(MnistlabError, ValueError):
    """A recipe, hint or argument is invalid, or does not suit the dataset."""


class ExportError(MnistlabError):
    """An export cannot be written, or does not match its manifest."""


def require(value: object, kind: type, function: str) -> None:
    """Refuse an argument of the wrong kind, such as a Plan where a Dataset is needed."""
    if not isinstance(value, kind):
        remedy = {
            "Dataset": " Make one with load or from_arrays.",
            "Plan": " Make one with Recipe().plan(ds).",
        }
        problem = f"{function}() takes a {kind.__name__}, not a {type(value).__name__}."
        raise SettingError(problem + remedy.get(kind.__name__, ""))


@contextmanager
def disk_errors(
    action: str, remedy: str = "Check the path, its permissions and free space."
) -> Iterator[None]:
    """Turn a failure of the file system into an error that says what was being done."""
    try:
        yield
    except OSError as error:
        raise MnistlabError(f"Could not {action}: {error.strerror or error}. {remedy}") from error
