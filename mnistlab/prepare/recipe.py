"""Recipe: how to select, split and transform a dataset. Plain data, the same in Python and in JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mnistlab import parallel
from mnistlab.errors import SettingError, disk_errors
from mnistlab.prepare import checks
from mnistlab.prepare.decisions import Decisions
from mnistlab.wording import listing

if TYPE_CHECKING:
    from mnistlab.dataset import Dataset
    from mnistlab.prepare.plan import Plan

MARKER = "mnistlab_recipe"
VERSION = 1

METHODS = ("stratified", "random", "bernoulli")
ORIENTATIONS = ("transpose", "rotate_left", "rotate_right", "rotate_180", "flip_horizontal", "flip_vertical")
FITS = ("contain", "cover", "stretch", "mnist")
LAYOUTS = ("stored", "channels_last", "channels_first", "flat", "samples_last")

_ROW_SETTINGS = (
    "classes",
    "max_per_class",
    "decisions",
    "split",
    "validation",
    "fold",
    "method",
    "group_by",
    "seed",
)
_ALTERNATIVES = (("scale", "standardize"), ("validation", "fold"))
_OUTPUT_SETTINGS = ("pad", "fill", "scale", "standardize", "layout", "dtype")

PHOTO_WORKING_SIZE = (256, 256)
"""Large enough to keep the strokes of a photographed character until it is cropped."""

PRESETS: dict[str, dict[str, Any]] = {
    "keras": {"scale": (0, 1), "layout": "channels_last"},
    "pytorch": {"standardize": True, "layout": "channels_first"},
    "sklearn": {"scale": (0, 1), "layout": "flat"},
    "tiny-dnn": {"pad": 2, "scale": (-1, 1)},
    "arrayfire": {
        "split": {"train": 0.8, "test": 0.2},
        "method": "bernoulli",
        "scale": (0, 1),
        "one_hot": True,
        "layout": "samples_last",
    },
    "mnist-like": {"grey": True, "invert": "auto", "size": 28, "fit": "mnist"},
}


def _decisions(value: Any) -> Decisions | None:
    if (
        isinstance(value, Mapping)
        and "fingerprint" in value
        and value.keys() <= {f.name for f in fields(Decisions)}
    ):
        value = Decisions(**value)
    if not isinstance(value, Decisions):
        raise ValueError("made by Decisions.on(dataset, ...)")
    return value or None


def _setting(default: Any, check: checks.Check, meaning: str, example: str = "") -> Any:
    return field(default=default, metadata={"check": check, "meaning": meaning, "example": example})


@dataclass(frozen=True, init=False, repr=False)
class Recipe:
    """Settings, all given by keyword. With none, a dataset is exported unchanged."""

    classes: Sequence[int | str] | None = _setting(None, checks.classes, "keep only these classes", "3,8")
    max_per_class: int | None = _setting(None, checks.whole(1), "keep at most this many of a class", "100")
    decisions: Decisions | None = _setting(None, _decisions, "rows dropped, relabelled or kept together")

    split: Mapping[str, float] | None = _setting(
        None, checks.shares, "pool all rows and deal them again", "train=0.8,test=0.2"
    )
    validation: float | None = _setting(None, checks.share, "carve this share out of train", "0.1")
    fold: tuple[int, int] | None = _setting(
        None, checks.fold, "use fold i of k of train as validation", "0,5"
    )
    method: str = _setting("stratified", checks.one_of(*METHODS), "how rows are dealt", "|".join(METHODS))
    group_by: str | None = _setting(None, checks.text, "keep rows alike in this column together", "writer")
    seed: int = _setting(0, checks.whole(0), "fixes every random choice", "0")

    orient: str | None = _setting(
        None, checks.one_of(*ORIENTATIONS), "turn or mirror", "|".join(ORIENTATIONS)
    )
    grey: bool = _setting(False, checks.flag, "turn colour into grey")
    invert: bool | str = _setting(
        False,
        checks.one_of(False, True, "auto"),
        "swap dark and light; auto: only where ink is dark",
        "[auto]",
    )
    size: tuple[int, int] | None = _setting(
        None, checks.two(checks.whole(1, 1024), or_one=True), "resize to height,width", "28,28"
    )
    fit: str = _setting("contain", checks.one_of(*FITS), "how an image meets that size", "|".join(FITS))
    binarize: float | None = _setting(
        None, checks.threshold, "1 above this share of the range, else 0", "[0.5]"
    )
    pad: tuple[int, int] = _setting(
        (0, 0), checks.two(checks.whole(0, 512), or_one=True), "add a border: one width, or x,y", "2"
    )
    fill: float | None = _setting(None, checks.number, "the border's output value", "0")
    scale: tuple[float, float] | None = _setting(
        None, checks.interval, "map the value range onto lo,hi", "-1,1"
    )
    standardize: bool = _setting(False, checks.flag, "to mean 0 and deviation 1, as measured on train")
    layout: str = _setting("stored", checks.one_of(*LAYOUTS), "the order of the axes", "|".join(LAYOUTS))
    dtype: str | None = _setting(None, checks.dtype, "the pixels' type", "|".join(checks.DTYPES))

    one_hot: bool = _setting(False, checks.flag, "labels as rows in which column k is label k")
    renumber: bool = _setting(False, checks.flag, "make the labels 0..K-1")

    def __init__(self, **settings: Any) -> None:
        known = {setting.name: setting for setting in fields(self)}
        if unknown := settings.keys() - known.keys():
            raise SettingError(
                f"Unknown setting {listing(sorted(unknown))}. The settings are: {listing(known, 40)}."
            )
        for name, setting in known.items():
            value, check = settings.get(name), setting.metadata["check"]
            vars(self)[name] = setting.default if value is None else checks.checked(name, value, check)
        for one, other in _ALTERNATIVES:
            if getattr(self, one) and getattr(self, other):
                raise SettingError(f"Set {one} or {other}, not both.")
        if self.fit == "mnist" and not self.size:
            raise SettingError("fit='mnist' needs a size, such as 28.")

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{name}={value!r}' for name, value in self.settings().items())})"

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Recipe":
        """keras, pytorch, sklearn, tiny-dnn, arrayfire or mnist-like, with any settings changed."""
        if name not in PRESETS:
            raise SettingError(f"Unknown preset {name!r}. The presets are: {listing(PRESETS)}.")
        return cls(**PRESETS[name]).replace(**changes)

    def replace(self, **changes: Any) -> "Recipe":
        """A copy with some settings changed. Setting one of two alternatives clears the other."""
        cleared = {
            rival: None for pair in _ALTERNATIVES for name, rival in (pair, pair[::-1]) if changes.get(name)
        }
        return Recipe(**vars(self) | cleared | changes)

    def plan(self, dataset: "Dataset", *, client: Any = None) -> "Plan":
        """Choose each split's rows and fit the statistics, on a Dask `client` if one is given."""
        from mnistlab.prepare.plan import Plan

        with parallel.on_cluster(client):
            return Plan(dataset, self)

    def settings(self) -> dict[str, Any]:
        """The settings that differ from the defaults, in their shortest form."""
        changed = {s.name: getattr(self, s.name) for s in fields(self) if getattr(self, s.name) != s.default}
        return changed | {
            name: changed[name][0] for name in ("pad", "size") if len(set(changed.get(name, ()))) == 1
        }

    def of_rows(self) -> dict[str, Any]:
        """The settings that choose each split's rows."""
        return {name: getattr(self, name) for name in _ROW_SETTINGS}

    def without_transforms(self) -> "Recipe":
        return Recipe(**self.of_rows(), one_hot=self.one_hot, renumber=self.renumber)

    def with_preset(self, name: str) -> "Recipe":
        """A preset in place of any that it rivals. A split that is already set stays.

        mnist-like shapes images, so it combines with the others.
        """
        wanted = Recipe.preset(name).settings()
        if name != "mnist-like":
            rivals = [other for other in PRESETS if other != "mnist-like" and self.follows(other)]
            wanted = (
                dict.fromkeys([*_OUTPUT_SETTINGS, *(key for one in rivals for key in PRESETS[one])]) | wanted
            )
        return self.replace(**wanted | ({"split": self.split} if self.split else {}))

    def follows(self, preset: str) -> bool:
        """Whether it has all of a preset's settings, whatever its shares."""
        wanted = Recipe.preset(preset)
        return all(
            getattr(self, name) == getattr(wanted, name) for name in PRESETS[preset] if name != "split"
        )

    def to_dict(self) -> dict[str, Any]:
        """Every setting, so that a stored recipe does not depend on defaults."""
        return {MARKER: VERSION, **vars(self), "decisions": self.decisions and self.decisions.to_dict()}

    def to_json(self) -> str:
        lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        with disk_errors(f"write {path}"):
            Path(path).write_text(self.to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Recipe":
        """Read a saved recipe, or the recipe in an export's manifest.json."""
        with disk_errors(f"read {path}", "Check the path."):
            return cls.from_json(Path(path).read_bytes(), str(path))

    @classmethod
    def from_json(cls, content: str | bytes, shown: str = "The recipe") -> "Recipe":
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise SettingError(f"{shown} is not valid JSON: {error}.") from None
        settings = document.get("recipe", document) if isinstance(document, dict) else None
        if not isinstance(settings, dict):
            raise SettingError(f"{shown} is neither a recipe nor a manifest.")
        if settings.pop(MARKER, VERSION) != VERSION:
            raise SettingError(f"{shown} was written by a newer mnistlab. Upgrade to open it.")
        try:
            return cls(**settings)
        except (SettingError, TypeError) as error:
            raise SettingError(f"{shown}: {error}") from None
