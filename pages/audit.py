"""Audit: copies, leaks and wrong labels as pictures, and their fixes."""

from functools import partial

import streamlit as st

import mnistlab
from mnistlab.dashboard import frame, review, workspace
from mnistlab.dashboard.controls import among, choice, guarded
from mnistlab.quality.audit import DEFAULT_CLOSENESS, FINDINGS, MAX_CLOSENESS, MIN_CLOSENESS
from mnistlab.views import cards
from mnistlab.views.browsing import Filter
from mnistlab.wording import markdown_text

SHOWN = 24
BROWSE_ORDERS = {"label_suspects": "suspicion", "outliers": "outlier", "blank": "row"}

here = workspace.current()
top = st.container(horizontal=True, vertical_alignment="center")
with top:
    frame.heading("Audit")
    with st.popover("Closeness"):
        about = (
            "Two images count as copies from this similarity. Lower finds more; at 1 they must be identical."
        )
        closeness = choice(
            st.slider,
            about,
            DEFAULT_CLOSENESS,
            min_value=float(MIN_CLOSENESS),
            max_value=float(MAX_CLOSENESS),
            step=0.001,
            format="%.3f",
            width=320,
        )
frame.messages()
if here.audit is None or here.audit.closeness != closeness:
    with st.spinner("Looking for copies, leaks and wrong labels"):
        here.audit = mnistlab.audit(here.dataset, closeness=closeness)
audit = here.audit
top.download_button(
    "Report (HTML)", lambda: cards.audit_page(audit), "audit.html", "text/html", on_click="ignore"
)
top.download_button(
    "Findings (CSV)", lambda: audit.table.to_csv(index=False), "findings.csv", "text/csv", on_click="ignore"
)

frame.say("warning" if any(audit.counts.values()) else "success", audit.verdict)
review.decisions_bar()
titles = {name: f"{title} **{audit.counts[name]:,}**" for name, title in FINDINGS.items()}
titles |= {"confusion": "Confused classes"} if audit.most_confused(1) else {}
first = next((name for name, count in audit.counts.items() if count), "leaks")
finding = choice(
    st.segmented_control,
    "Finding",
    first,
    required=True,
    label_visibility="collapsed",
    width="stretch",
    key="audit finding",
    **among(titles),
)

if finding == "confusion":
    from mnistlab.views import charts

    st.markdown(
        f"Judged by the other images, {audit.agreement:.1%} of the images look like their own class. The rest:"
    )
    frame.chart(charts.confusion(audit))
else:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        pairs = (
            " Beside each pair is its difference, brightened."
            if audit.is_paired(finding) and audit.counts[finding]
            else ""
        )
        st.markdown(markdown_text(audit.sentences[finding] + pairs), width="stretch")
        made = here.journal.decisions()
        for fix in (fix for fix in audit.fixes if fix.finding == finding):
            is_done = bool(
                made and set(fix.drop) <= set(made.drop) and fix.relabel.items() <= made.relabel.items()
            )
            title = f"{markdown_text(fix.title)} ({len(fix.drop) + len(fix.relabel):,})"
            st.button(
                title,
                on_click=guarded(partial(here.decide, fix.title, drop=fix.drop, relabel=fix.relabel)),
                disabled=is_done,
                icon=":material/check:" if is_done else None,
            )
        if audit.counts[finding] and st.button("Review one by one", type="primary"):
            here.look_at(Filter(finding=finding, order=BROWSE_ORDERS.get(finding, "copies")))
    total = len(audit.pairs(finding)) if audit.is_paired(finding) else audit.counts[finding]
    pictures = st.container()
    page = (
        st.pagination(-(-total // SHOWN), key=f"{here.version}-{finding}-{closeness}") if total > SHOWN else 1
    )
    pictures.html(cards.gallery(audit, finding, (page - 1) * SHOWN, SHOWN))
frame.small_print(audit.notes)
