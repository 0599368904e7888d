"""The Python code and the command line that repeat an export."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from mnistlab.formats.hints import hint_flag
from mnistlab.prepare.recipe import Recipe

_LINE = 88


def python_code(
    source: Sequence[str], hints: Mapping[str, Any], recipe: Recipe, format: str, options: Mapping[str, Any]
) -> str:
    """Without a `source`, the code starts from a dataset called `ds`."""
    settings = _plain_settings(recipe)
    given = source[0] if len(source) == 1 else list(source)
    lines = [
        "import mnistlab\n",
        _call("ds = mnistlab.load", [repr(given)], hints)
        if source
        else "# ds is the dataset that you passed to explore().",
        _call("recipe = mnistlab.Recipe", [], settings),
        _call("mnistlab.export", ["recipe.plan(ds)", repr("export")], {"format": format, **options}),
    ]
    return "\n".join(lines)


def command_line(
    source: Sequence[str], hints: Mapping[str, Any], recipe: Recipe, format: str, options: Mapping[str, Any]
) -> str:
    """For a POSIX shell. What has no short option, such as decisions, follows as a recipe on standard input."""
    settings = _plain_settings(recipe)
    is_long = bool(recipe.decisions) or any(isinstance(one, str) for one in recipe.classes or ())
    flags = {"format": format, **options, **{hint_flag(name): value for name, value in hints.items()}}
    words = [shlex.quote(f"./{path}" if path.startswith("-") else path) for path in source]
    words += ["--out export", *(_option(*item) for item in (flags if is_long else flags | settings).items())]
    lines = ["mnistlab export"]
    for word in [*words, "--recipe - <<'RECIPE'"] if is_long else words:
        if len(lines[-1]) + len(word) > _LINE:
            lines.append(" ")
        lines[-1] += f" {word}"
    return " \\\n".join(lines) + (f"\n{json.dumps(settings)}\nRECIPE" if is_long else "")


def _plain_settings(recipe: Recipe) -> dict[str, Any]:
    return recipe.settings() | ({"decisions": recipe.decisions.to_dict()} if recipe.decisions else {})


def _call(function: str, first: list[str], keywords: Mapping[str, Any]) -> str:
    arguments = [*first, *(f"{name}={value!r}" for name, value in keywords.items())]
    if len(line := f"{function}({', '.join(arguments)})") <= _LINE:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _option(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, Mapping):
        value = [f"{key}={share}" for key, share in value.items()]
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return f"--{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
