"""Static HTML for notebooks and reports. No script, so it survives saving and shows on GitHub."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from mnistlab.dataset import Dataset, ValueRange
from mnistlab.images import Rows
from mnistlab.views.pictures import ACCENT, class_name, strip
from mnistlab.wording import byte_size, class_title, counted

if TYPE_CHECKING:
    from mnistlab.output.export import Export
    from mnistlab.prepare.plan import Plan
    from mnistlab.quality.audit import Audit
    from mnistlab.quality.statistics import PixelStatistics


_CLASSES_SHOWN = 12
_MOST_TABLE_LINES = 2000
_EXAMPLES = 12
_BAR = 12
_CELL = "padding:2px 10px;border:0;vertical-align:middle;background:none"


def dataset_card(dataset: Dataset) -> str:
    low, high = dataset.value_range
    splits = {name: dataset[name] for name in dataset.splits}

    def examples(label: int | None) -> str:
        part = dataset if label is None else dataset.of_class(label)
        return strip(part.images[:_EXAMPLES], dataset.value_range, 28 if label is not None else 56)

    table = _balance(
        {name: part.class_counts for name, part in splits.items()},
        dataset.split_sizes,
        dataset.class_names,
        examples,
    )
    return _card(
        dataset.info.name, f"{dataset.summary}, values {low:g} to {high:g}", table, dataset.info.notes
    )


def plan_card(plan: "Plan") -> str:
    return _card(f"Plan for {plan.dataset.info.name}", _plan_summary(plan), plan_table(plan), plan.notes)


def export_card(export: "Export") -> str:
    summary = f"{export.manifest['format']}, {byte_size(export.nbytes)} on disk. {_plan_summary(export.plan)}"
    loading = f"<details><summary>Load it</summary><pre>{escape(export.snippet)}</pre></details>"
    return _card(f"Exported to {export.path}", summary, plan_table(export.plan) + loading, export.plan.notes)


def audit_card(audit: "Audit", shown: int = 6) -> str:
    from mnistlab.quality.audit import FINDINGS

    sections = [
        f"<p><b>{title}.</b> {escape(audit.sentences[finding])}</p>{gallery(audit, finding, 0, shown)}"
        for finding, title in FINDINGS.items()
    ]
    names = audit.dataset.class_names
    if confused := audit.most_confused(5):
        pairs = (f"{names[given]} taken for {names[seen]} ({count:,})" for given, seen, count in confused)
        sections.append(f"<p><b>Most confused.</b> {escape('; '.join(pairs))}.</p>")
    return _card(f"Audit of {audit.dataset.info.name}", audit.verdict, "".join(sections), audit.notes)


def audit_page(audit: "Audit") -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f"<title>Audit of {escape(audit.dataset.info.name)}</title>"
        '<body style="font:16px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;padding:0 1rem">'
        f"{audit_card(audit, 40)}<p><small>{escape(audit.dataset.summary)}. Made by mnistlab.</small></p></body></html>"
    )


def gallery(audit: "Audit", finding: str, start: int, count: int) -> str:
    """A finding as pictures, worst first: copies side by side with their difference, or single images."""
    whole = audit.dataset.whole
    low, high = whole.value_range

    def caption(row: int) -> str:
        return " · ".join(filter(None, [f"{whole.split_names([row])[0]} row {row}", class_name(whole, row)]))

    figures = []
    if audit.is_paired(finding):
        shown = slice(start, start + count)
        for pair, similarity in zip(
            audit.pairs(finding)[shown], audit.similarity(finding)[shown], strict=True
        ):
            one, other = whole.images[pair].astype(np.float64)
            is_identical = np.array_equal(one, other, equal_nan=True)
            pictures = strip(
                np.stack([one, other, low + 4 * np.abs(one - other)]),
                (low, high),
                84,
                "Two copies and their difference",
            )
            figures.append(
                figure(
                    pictures,
                    *map(caption, pair),
                    "identical" if is_identical else f"{min(similarity, 0.999):.1%} alike",
                )
            )
    else:
        for row in audit.ranked(finding)[start : start + count].tolist():
            lines = [f"{whole.split_names([row])[0]} row {row}", class_name(whole, row)]
            if finding == "label_suspects":
                suggested = audit.columns["suggested_label"][np.argmax(audit.dataset.rows == row)]
                lines[1:] = [f"given: {lines[1]}", f"suggested: {whole.class_names[suggested]}"]
            figures.append(figure(strip(whole.images[[row]], (low, high), 84, f"Row {row}"), *lines))
    return figure_row(figures)


def count_table(counts: Mapping[str, Mapping[int, int]], names: Mapping[int, str], shares: bool) -> str:
    """Each class in each split, as counts or as shares of the split."""
    labels = sorted(set().union(*counts.values()))
    totals = {name: sum(split.values()) for name, split in counts.items()}
    lines = [["<b>Class</b>", *(f"<b>{escape(name)}</b>" for name in counts)]]
    for label in labels[:_MOST_TABLE_LINES]:
        found = {name: split.get(label, 0) for name, split in counts.items()}
        cells = (f"{count / totals[name]:.1%}" if shares else f"{count:,}" for name, count in found.items())
        lines.append([_class_title(label, names), *cells])
    lines.append(["<b>all</b>", *(f"<b>{total:,}</b>" for total in totals.values())])
    table = _table(lines, len(counts), "width:100%;line-height:1.7")
    return f'<div class="counts" style="max-height:390px;overflow:auto">{table}</div>'


def class_averages(found: "PixelStatistics", names: Iterable[str], value_range: ValueRange) -> str:
    """Each mean beside its deviation, which is drawn white where it is largest."""
    most = (0, float(found.deviations.max()) or 1)
    return figure_row(
        figure(
            f"{strip(mean[None], value_range, 84, 'Mean')} {strip(deviation[None], most, 84, 'Deviation')}",
            name,
        )
        for name, mean, deviation in zip(names, found.means, found.deviations, strict=True)
    )


def figure(picture: str, *lines: str) -> str:
    text = "<br>".join(escape(line if len(line) < 40 else line[:38] + "…") for line in lines if line)
    return f'<div>{picture}<div style="font-size:12.5px;line-height:1.35;opacity:.8;margin-top:3px">{text}</div></div>'


def figure_row(figures: Iterable[str], gap: int = 22) -> str:
    return f'<div style="display:flex;flex-wrap:wrap;gap:14px {gap}px">{"".join(figures)}</div>'


def _plan_summary(plan: "Plan") -> str:
    return f"{plan.summary}; values {plan.value_range[0]:.4g} to {plan.value_range[1]:.4g}"


def plan_table(plan: "Plan") -> str:
    def examples(label: int | None) -> str:
        found: list[Rows] = []
        for samples in map(plan.samples, plan.splits):
            found.append(
                samples.rows[slice(None) if label is None else np.flatnonzero(samples.labels == label)][
                    :_EXAMPLES
                ]
            )
        return strip(
            plan.preview(np.concatenate(found)[:_EXAMPLES]), plan.value_range, 28 if label is not None else 56
        )

    sizes = {name: len(rows) for name, rows in plan.rows.items()}
    return _balance(plan.class_counts, sizes, plan.class_names, examples)


def _balance(
    counts: Mapping[str, Mapping[int, int]],
    sizes: Mapping[str, int],
    names: Mapping[int, str],
    examples: Callable[[int | None], str],
) -> str:
    """A line for each class: its count in each split, a bar and some of its images."""
    totals = {label: total for label in names if (total := sum(one.get(label, 0) for one in counts.values()))}
    lines = [["", *(f"<b>{escape(split)}</b>" for split in sizes), "", ""]]
    for label, total in list(totals.items())[:_CLASSES_SHOWN]:
        bar = (
            f'<span style="color:{ACCENT}">{"█" * max(1, round(_BAR * total / max(totals.values())))}</span>'
        )
        lines.append(
            [
                _class_title(label, names),
                *(f"{counts.get(split, {}).get(label, 0):,}" for split in sizes),
                bar,
                examples(label),
            ]
        )
    if len(totals) > _CLASSES_SHOWN:
        lines.append([f"{counted(len(totals) - _CLASSES_SHOWN, 'more class', 'more classes')}"])
    lines.append(
        ["<b>all</b>", *(f"<b>{size:,}</b>" for size in sizes.values()), "", "" if totals else examples(None)]
    )
    return _table(lines, len(sizes))


def _class_title(label: int, names: Mapping[int, str]) -> str:
    return escape(class_title(label, names[label][:60]))


def _table(lines: list[list[str]], numbers: int, style: str = "") -> str:
    """The `numbers` columns after the first are aligned right."""
    rows = (
        "".join(
            f'<td style="{_CELL};text-align:{"right" if 0 < index <= numbers else "left"}">{cell}</td>'
            for index, cell in enumerate(line)
        )
        for line in lines
    )
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    return f'<table style="border-collapse:collapse;margin:0;table-layout:auto;{style}">{body}</table>'


def _card(title: str, summary: str, body: str, notes: Iterable[str]) -> str:
    small_print = "".join(f"<div><small>{escape(note)}</small></div>" for note in notes)
    return f'<div><p><b style="font-size:1.15em">{escape(title)}</b><br>{escape(summary)}</p>{body}{small_print}</div>'
