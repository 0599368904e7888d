"""How this server was started. `streamlit run app.py` leaves everything at its default."""

from dataclasses import dataclass, field
from pathlib import Path

from mnistlab.dataset import Dataset


@dataclass
class Settings:
    allowed: list[Path] = field(default_factory=lambda: [Path.cwd().resolve()])
    """The only places that the Open page may read."""
    dataset: Dataset | None = None
    """What a new tab opens; by default, the sample."""
    token: str = ""
    """If set, every address must begin with it."""
    handoff: Path | None = None
    """The folder through which a notebook passes datasets in and gets recipes back."""


current = Settings()
