"""The workbench for MNIST and every dataset like it: open, look, check, prepare, export."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that a script pays only for what it touches.
_HOMES = {
    "Dataset": "dataset",
    "Decisions": "prepare.decisions",
    "MnistlabError": "errors",
    "Plan": "prepare.plan",
    "Recipe": "prepare.recipe",
    "audit": "quality.audit",
    "export": "output.export",
    "contact_sheet": "views.sheets",
    "before_after": "views.sheets",
    "label_histogram": "views.charts",
    "pixel_histogram": "views.charts",
    "explore": "notebook",
    "from_arrays": "loading.arrays",
    "load": "loading.load",
    "minibatches": "loading.minibatches",
    "saved_decisions": "prepare.journal",
    "verify": "output.verify",
}

if TYPE_CHECKING:
    from mnistlab.dataset import Dataset as Dataset
    from mnistlab.errors import MnistlabError as MnistlabError
    from mnistlab.loading.arrays import from_arrays as from_arrays
    from mnistlab.loading.load import load as load
    from mnistlab.loading.minibatches import minibatches as minibatches
    from mnistlab.notebook import explore as explore
    from mnistlab.output.export import export as export
    from mnistlab.output.verify import verify as verify
    from mnistlab.prepare.decisions import Decisions as Decisions
    from mnistlab.prepare.journal import saved_decisions as saved_decisions
    from mnistlab.prepare.plan import Plan as Plan
    from mnistlab.prepare.recipe import Recipe as Recipe
    from mnistlab.quality.audit import audit as audit
    from mnistlab.views.charts import label_histogram as label_histogram
    from mnistlab.views.charts import pixel_histogram as pixel_histogram
    from mnistlab.views.sheets import before_after as before_after
    from mnistlab.views.sheets import contact_sheet as contact_sheet

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mnistlab' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"mnistlab.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
