"""Charts. Users' text is only ever their data."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from evalcore.core.cases import KINDS, UNCATEGORISED, Kind
from evalcore.core.results import Group, Tally
from evalcore.core.stats import Rate
from evalcore.evals.reports.summaries import passes, possible_rate
from evalcore.workspace.audits.api import ThresholdErrors
from evalcore.workspace.cases.api import CaseCounts, shares
from evalcore.workspace.topics.api import OTHER_SUBJECTS, MapPoint, Topic

Rows = Sequence[Mapping[str, Any]]

BLUE, ORANGE, GREY = "#3d74d9", "#e8883a", "#8891a0"
DARK_PAGE = "#0e1117"
PALETTE = (
    *(BLUE, ORANGE, "#35a37a", "#d9566b", "#9467bd", "#17becf", "#bcbd22", "#e377c2"),
    *("#a0694b", "#8fb4f5", "#f2c14e", "#8fd1a8"),
)
MARKS = {"PASS": "#35a37a", "WARN": "#e0a015", "FAIL": "#d9566b", "unmeasured": GREY}
BAR = 26
LABEL_ROOM, MOST_MAP_LABELS = {"x": 0.21, "y": 0.06}, 24
"""The share of the map that one label needs, each way, and how many labels it gets."""
SHARE = alt.Axis(format="%", tickCount=5)
WHOLE = alt.Scale(domain=[0, 1])
NAMES = alt.Axis(labelLimit=230, title=None, labelOverlap=False)
BELOW = alt.Legend(orient="bottom", title=None, labelLimit=220)
STACKED = alt.Legend(orient="bottom", title=None, labelLimit=220, columns=1, symbolOpacity=1)


def draw(chart: Any, alt_text: str) -> None:
    st.altair_chart(chart, alt=alt_text)


def mix(cases: CaseCounts, target: Mapping[Kind, float]) -> None:
    """Draw each kind's cases, with a tick where the target mix would put it."""
    total, wanted = cases.kinds.total() + cases.waiting.total(), shares(target)
    parts = {"Approved": cases.kinds, "Waiting": cases.waiting}
    rows = [{"Kind": k, "Status": s, "Cases": part[k]} for k in KINDS for s, part in parts.items()]
    goals = [{"Kind": k, "Status": "Target", "Cases": round(wanted[k] * total, 1)} for k in KINDS]
    colours = alt.Scale(domain=[*parts, "Target"], range=[BLUE, "#a9c1ee", ORANGE])
    shape: dict[str, Any] = {
        "y": alt.Y("Kind:N", sort=list(KINDS), axis=NAMES),
        "x": alt.X("Cases:Q", axis=alt.Axis(tickMinStep=1, tickCount=6)),
        "color": alt.Color("Status:N", scale=colours, legend=BELOW),
        "tooltip": ["Kind", "Status", "Cases"],
    }
    bars = _chart(rows).mark_bar().encode(**shape, order="Status:N")
    ticks = _chart(goals).mark_tick(thickness=3, size=BAR, opacity=1).encode(**shape)
    draw(
        (bars + ticks).properties(height=alt.Step(BAR + 4)),
        "Cases of each kind against the target mix",
    )


def topic_map(points: Sequence[MapPoint], topics: Sequence[Topic], key: str) -> None:
    by_id = {topic.id: topic for topic in topics}
    rows = [
        {"id": p.topic, "x": p.x, "y": p.y, "Message": p.message}
        | {"Topic": by_id[p.topic].name, "Theme": by_id[p.topic].theme}
        for p in points
        if p.topic in by_id
    ]
    free = alt.Scale(zero=False, padding=30, nice=False)
    legend = alt.Legend(
        orient="bottom",
        title=None,
        columns=alt.ExprRef("width < 500 ? 1 : 3"),
        labelLimit=190,
        symbolLimit=12,
        symbolOpacity=1,
    )
    chart = _chart(rows).mark_circle(size=42 if len(rows) < 1000 else 20, cursor="pointer")
    chart = chart.encode(
        x=alt.X("x:Q", axis=None, scale=free),
        y=alt.Y("y:Q", axis=None, scale=free),
        color=_by_theme(topics, legend),
        tooltip=["Message", "Topic", "Theme"],
    )
    names = _chart(_map_labels(points, topics)).encode(x="x:Q", y="y:Q", text="Topic:N")
    style: dict[str, Any] = {"fontSize": 11, "fontWeight": 600, "dy": -12, "limit": 130}
    halo = DARK_PAGE if st.context.theme.type == "dark" else "white"
    labels: Any = names.mark_text(
        stroke=halo, strokeWidth=3, strokeOpacity=0.85, strokeJoin="round", **style
    )
    labels += names.mark_text(color="currentColor", **style)
    _clickable(
        chart.properties(height=520),
        key,
        "A map of the logs, with the largest topics named",
        labels,
    )


def _map_labels(points: Sequence[MapPoint], topics: Sequence[Topic]) -> Rows:
    """Name the topics at their centres, busiest first, leaving out those that would overlap."""
    if not points:
        return [{"Topic": "", "x": 0, "y": 0}]
    frame = pd.DataFrame(map(vars, points))
    centres = frame.groupby("topic")[["x", "y"]].median()
    room_x, room_y = (LABEL_ROOM[axis] * np.ptp(frame[axis]) for axis in "xy")
    labels: list[dict[str, Any]] = []
    for topic in (topic for topic in topics if topic.id in centres.index):
        x, y = centres.loc[topic.id]
        if all(abs(x - each["x"]) > room_x or abs(y - each["y"]) > room_y for each in labels):
            labels.append({"Topic": topic.name, "x": x, "y": y})
    return labels[:MOST_MAP_LABELS]


def traffic(topics: Sequence[Topic], key: str) -> None:
    rows = [{"id": t.id, "Topic": t.name, "Theme": t.theme, "Logs": t.size} for t in topics]
    chart = (
        _chart(rows)
        .mark_bar(cursor="pointer")
        .encode(
            y=alt.Y("Topic:N", sort=None, axis=NAMES),
            x=alt.X("Logs:Q", axis=alt.Axis(orient="top", tickMinStep=1, tickCount=5)),
            color=_by_theme(topics, None),
            tooltip=["Topic", "Theme", "Logs"],
        )
    )
    _clickable(chart.properties(height=alt.Step(22)), key, "Logs by topic")


def traffic_against_cases(entries: Sequence[tuple[str, int, int]]) -> None:
    """Draw each name's share of the logs beside its share of the cases, given both as counts."""
    logs, cases = sum(entry[1] for entry in entries) or 1, sum(entry[2] for entry in entries) or 1
    rows = [
        {"Name": name, "Of": of, "Share": share, "Logs": own_logs, "Cases": own_cases}
        for name, own_logs, own_cases in entries
        for of, share in (("Traffic", own_logs / logs), ("Cases", own_cases / cases))
    ]
    chart = (
        _chart(rows)
        .mark_bar()
        .encode(
            y=alt.Y("Name:N", sort=None, axis=NAMES),
            yOffset=alt.YOffset("Of:N", sort=None),
            x=alt.X("Share:Q", axis=alt.Axis(format="%", orient="top", title=None, tickCount=5)),
            color=alt.Color(
                "Of:N",
                sort=None,
                scale=alt.Scale(range=[GREY, BLUE]),
                legend=alt.Legend(orient="top", title=None),
            ),
            tooltip=["Name", "Logs", "Cases"],
        )
    )
    draw(chart.properties(height=alt.Step(11)), "Traffic against cases")


def rate_point(tally: Tally) -> dict[str, float | None]:
    """Return a chart's `value`, `low` and `high`. Errors widen the interval, and lower no rate."""
    rate = possible_rate(tally)
    return dict(vars(rate)) if rate else {"value": None, "low": 0, "high": 1}


def pass_rates(groups: Mapping[str, Group]) -> None:
    rows = [
        {"Category": f"{name} ({passes(g)})", "Mark": g.mark} | rate_point(g)
        for name, g in groups.items()
    ]
    base = _chart(rows).encode(y=alt.Y("Category:N", sort=None, axis=NAMES))
    colours = alt.Scale(domain=list(MARKS), range=list(MARKS.values()))
    ranges = base.mark_rule(color=GREY, strokeWidth=2).encode(
        x=alt.X("low:Q", scale=WHOLE, axis=SHARE, title="Pass rate, with its 95% interval"),
        x2="high",
    )
    dots = base.mark_circle(size=170, opacity=1).encode(
        x="value:Q",
        color=alt.Color("Mark:N", scale=colours, legend=BELOW),
        tooltip=["Category", "Mark", alt.Tooltip("value:Q", title="Pass rate", format=".0%")],
    )
    draw((ranges + dots).properties(height=alt.Step(BAR)), "Pass rate by category")


def rate_bars(rates: Mapping[str, Rate], measure: str) -> None:
    """Draw a bar with its interval for each named rate."""
    rows = [
        {"Name": f"{name} ({rate.hits:,} of {rate.total:,})", "value": rate.value} | vars(rate)
        for name, rate in rates.items()
    ]
    base = _chart(rows).encode(
        y=alt.Y("Name:N", sort=[str(row["Name"]) for row in rows], axis=NAMES)
    )
    title = f"{measure}, with its 95% interval"
    bars = base.mark_bar(color=PALETTE[0], opacity=0.45).encode(
        x=alt.X("value:Q", scale=WHOLE, axis=SHARE, title=title),
        tooltip=["Name", alt.Tooltip("value:Q", title=measure, format=".0%")],
    )
    ranges = base.mark_rule(color=GREY, strokeWidth=2).encode(
        x=alt.X("low:Q", title=title), x2="high"
    )
    draw((bars + ranges).properties(height=alt.Step(BAR)), measure)


def errors_by_mark(curve: Sequence[ThresholdErrors], best: float | None) -> None:
    """Draw the false passes and the false fails at each pass mark, with a rule at the best."""
    rows = [
        {"Pass mark": at.mark, "Error": name, "Rate": rate}
        for at in curve
        for name, rate in (
            ("False passes", at.false_pass_rate),
            ("False fails", at.false_fail_rate),
        )
    ]
    lines = (
        _chart(rows)
        .mark_line(interpolate="step-before")
        .encode(
            x=alt.X("Pass mark:Q", scale=alt.Scale(zero=False)),
            y=alt.Y("Rate:Q", scale=WHOLE, axis=SHARE, title=None),
            color=alt.Color("Error:N", legend=BELOW),
            tooltip=["Pass mark", "Error", alt.Tooltip("Rate:Q", format=".0%")],
        )
    )
    marks = _chart([{"Pass mark": best}]).mark_rule(color=GREY, strokeDash=[4, 4])
    chart = lines if best is None else lines + marks.encode(x="Pass mark:Q")
    draw(chart.properties(height=300), "False passes and false fails by pass mark")


def over_time(rows: Rows, measure: str, *, is_share: bool = False, steps: str = "Run") -> None:
    """Draw rates as lines over time.

    Rows have `step`, `series` and `value`, oldest first, and `low` and `high` if known.
    """
    scale, axis = (WHOLE, SHARE) if is_share else (alt.Scale(), alt.Axis(tickCount=5))
    base = _chart(rows).encode(
        x=alt.X("step:N", sort=None, title=steps, axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        color=alt.Color("series:N", legend=STACKED),
        xOffset="series:N" if len({row["step"] for row in rows}) < len(rows) else alt.Undefined,
    )
    value = alt.Tooltip("value:Q", title=measure, format=".1%" if is_share else ".4~f")
    line = base.mark_line(point=alt.OverlayMarkDef(size=80)).encode(
        y=alt.Y("value:Q", title=measure, scale=scale, axis=axis), tooltip=["series", "step", value]
    )
    ranges = base.mark_rule(opacity=0.5, strokeWidth=2).encode(
        y=alt.Y("low:Q", title=measure), y2="high"
    )
    height = 260 + 20 * len({row["series"] for row in rows})
    chart = ranges + line if "low" in rows[0] else line
    draw(chart.properties(height=height), f"{measure} over time")


def heat_map(rows: Rows) -> None:
    """Draw each category's pass rate in each run.

    Rows have `Run`, `Category`, `Mark`, `Passed` and `Interval`.
    """
    base = _chart(rows).encode(
        x=alt.X(
            "Run:N",
            sort=None,
            axis=alt.Axis(labelAngle=0, orient="top", title=None, labelLimit=140),
        ),
        y=alt.Y("Category:N", axis=NAMES),
        tooltip=["Run", "Category", "Passed", "Interval"],
    )
    colours = alt.Scale(domain=list(MARKS), range=list(MARKS.values()))
    cells = base.mark_rect(opacity=0.55, cornerRadius=3).encode(
        color=alt.Color("Mark:N", scale=colours, legend=None)
    )
    words = base.mark_text(color="currentColor").encode(text="Passed:N")
    chart = (
        (cells + words)
        .properties(height=alt.Step(BAR + 6))
        .configure_scale(bandPaddingInner=0.06, rectBandPaddingInner=0.06)
    )
    draw(chart, "Pass rate by category and run")


def _chart(rows: Rows) -> alt.Chart:
    return alt.Chart(pd.DataFrame(rows))


def _by_theme(topics: Sequence[Topic], legend: alt.Legend | None) -> alt.Color:
    themes = list(dict.fromkeys(topic.theme for topic in topics))
    colours = cycle(PALETTE)
    range_ = [GREY if name in (UNCATEGORISED, OTHER_SUBJECTS) else next(colours) for name in themes]
    return alt.Color("Theme:N", scale=alt.Scale(domain=themes, range=range_), legend=legend)


def _clickable(chart: alt.Chart, key: str, alt_text: str, above: Any = None) -> None:
    """Draw a chart in which a click puts its topic in the address."""
    click = alt.selection_point("topic", fields=["id"], toggle=False)
    chart = chart.add_params(click).encode(
        opacity=alt.condition(click, alt.value(0.85), alt.value(0.2))
    )

    def keep() -> None:
        for point in st.session_state[key]["selection"]["topic"]:
            st.query_params["topic"] = str(point["id"])

    st.altair_chart(chart + above if above else chart, key=key, on_select=keep, alt=alt_text)
