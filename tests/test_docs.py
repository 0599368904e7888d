"""The manual's examples run, in order, page by page; and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REAL_FILES = {
    "catalogue.md": ("breastmnist/breastmnist.npz", "cache/downloads/breastmnist"),
    "formats.md": ("mat-binaryalphadigs/binaryalphadigs.mat", "."),
}


def examples(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES for language in ("python", "sh") if examples(page, language)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_examples_run(page, language, tmp_path, request):
    code = examples(page, language)
    if "import DataLoader" in code:
        pytest.importorskip("torch")
    if page.name in REAL_FILES:
        name, place = REAL_FILES[page.name]
        (tmp_path / place).mkdir(parents=True, exist_ok=True)
        shutil.copy(request.getfixturevalue("data") / name, tmp_path / place)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    private = {"MNISTLAB_CACHE": str(tmp_path / "cache"), "PATH": path, "BROWSER": "true"}
    command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | private, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
