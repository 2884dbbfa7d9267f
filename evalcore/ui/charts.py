"""Altair charts. Users' text appears only as chart data."""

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
GRADE_COLOURS = {"PASS": "#35a37a", "WARN": "#e0a015", "FAIL": "#d9566b", "unmeasured": GREY}
GRADE_SCALE = alt.Scale(domain=list(GRADE_COLOURS), range=list(GRADE_COLOURS.values()))
BAR_HEIGHT = 26
LABEL_SIZE, MAX_MAP_LABELS = {"x": 0.21, "y": 0.06}, 24
"""The fraction of the map that one label needs on each axis, and the limit on labels."""
PERCENT_AXIS = alt.Axis(format="%", tickCount=5)
UNIT_SCALE = alt.Scale(domain=[0, 1])
NAME_AXIS = alt.Axis(labelLimit=230, title=None, labelOverlap=False)
BOTTOM_LEGEND = alt.Legend(orient="bottom", title=None, labelLimit=220)
SERIES_LEGEND = alt.Legend(
    orient="bottom",
    title=None,
    labelLimit=260,
    columns=alt.ExprRef("max(1, floor(width / 240))"),
    symbolOpacity=1,
)


def kind_mix(cases: CaseCounts, target: Mapping[Kind, float]) -> None:
    """Chart the number of cases of each kind, with a tick at the target mix."""
    total, wanted = cases.kinds.total() + cases.waiting.total(), shares(target)
    parts = {"Approved": cases.kinds, "Waiting": cases.waiting}
    rows = [{"Kind": k, "Status": s, "Cases": part[k]} for k in KINDS for s, part in parts.items()]
    goals = [{"Kind": k, "Status": "Target", "Cases": round(wanted[k] * total, 1)} for k in KINDS]
    colours = alt.Scale(domain=[*parts, "Target"], range=[BLUE, "#a9c1ee", ORANGE])
    encoding: dict[str, Any] = {
        "y": alt.Y("Kind:N", sort=list(KINDS), axis=NAME_AXIS),
        "x": alt.X("Cases:Q", axis=alt.Axis(tickMinStep=1, tickCount=6)),
        "color": alt.Color("Status:N", scale=colours, legend=BOTTOM_LEGEND),
        "tooltip": ["Kind", "Status", "Cases"],
    }
    bars = _chart(rows).mark_bar().encode(**encoding, order="Status:N")
    ticks = _chart(goals).mark_tick(thickness=3, size=BAR_HEIGHT, opacity=1).encode(**encoding)
    chart = (bars + ticks).properties(height=alt.Step(BAR_HEIGHT + 4))
    st.altair_chart(chart, alt="Cases of each kind against the target mix")


def topic_map(points: Sequence[MapPoint], topics: Sequence[Topic], key: str) -> None:
    """Draw a scatter plot of the logs. Clicking a point selects its topic."""
    by_id = {topic.id: topic for topic in topics}
    rows = [
        {"id": p.topic, "x": p.x, "y": p.y, "Message": p.message}
        | {"Topic": by_id[p.topic].name, "Theme": by_id[p.topic].theme}
        for p in points
        if p.topic in by_id
    ]
    scale = alt.Scale(zero=False, padding=30, nice=False)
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
        x=alt.X("x:Q", axis=None, scale=scale),
        y=alt.Y("y:Q", axis=None, scale=scale),
        color=_theme_colour(topics, legend),
        tooltip=["Message", "Topic", "Theme"],
    )
    names = _chart(_map_labels(points, topics)).encode(x="x:Q", y="y:Q", text="Topic:N")
    style: dict[str, Any] = {"fontSize": 11, "fontWeight": 600, "dy": -12, "limit": 130}
    halo = DARK_PAGE if st.context.theme.type == "dark" else "white"
    labels: Any = names.mark_text(
        stroke=halo, strokeWidth=3, strokeOpacity=0.85, strokeJoin="round", **style
    )
    labels += names.mark_text(color="currentColor", **style)
    alt_text = "A map of the logs, with the largest topics named"
    _draw_selectable(chart.properties(height=520), key, alt_text, labels)


def _map_labels(points: Sequence[MapPoint], topics: Sequence[Topic]) -> Rows:
    """Place topic names at their cluster centres, busiest first, skipping any that overlap."""
    if not points:
        return [{"Topic": "", "x": 0, "y": 0}]
    frame = pd.DataFrame(map(vars, points))
    centres = frame.groupby("topic")[["x", "y"]].median()
    width, height = (LABEL_SIZE[axis] * np.ptp(frame[axis]) for axis in "xy")
    labels: list[dict[str, Any]] = []
    for topic in (topic for topic in topics if topic.id in centres.index):
        x, y = centres.loc[topic.id]
        if all(abs(x - each["x"]) > width or abs(y - each["y"]) > height for each in labels):
            labels.append({"Topic": topic.name, "x": x, "y": y})
    return labels[:MAX_MAP_LABELS]


def traffic(topics: Sequence[Topic], key: str) -> None:
    """Chart the number of logs in each topic. Clicking a bar selects its topic."""
    rows = [{"id": t.id, "Topic": t.name, "Theme": t.theme, "Logs": t.size} for t in topics]
    bars = _chart(rows).mark_bar(cursor="pointer")
    chart = bars.encode(
        y=alt.Y("Topic:N", sort=None, axis=NAME_AXIS),
        x=alt.X("Logs:Q", axis=alt.Axis(orient="top", tickMinStep=1, tickCount=5)),
        color=_theme_colour(topics, None),
        tooltip=["Topic", "Theme", "Logs"],
    )
    _draw_selectable(chart.properties(height=alt.Step(22)), key, "Logs by topic")


def traffic_against_cases(entries: Sequence[tuple[str, int, int]]) -> None:
    """Chart each group's share of logs and of cases, from (name, logs, cases) entries."""
    logs, cases = sum(entry[1] for entry in entries) or 1, sum(entry[2] for entry in entries) or 1
    rows = [
        {"Name": name, "Of": of, "Share": share, "Logs": log_count, "Cases": case_count}
        for name, log_count, case_count in entries
        for of, share in (("Traffic", log_count / logs), ("Cases", case_count / cases))
    ]
    bars, legend = _chart(rows).mark_bar(), alt.Legend(orient="top", title=None)
    chart = bars.encode(
        y=alt.Y("Name:N", sort=None, axis=NAME_AXIS),
        yOffset=alt.YOffset("Of:N", sort=None),
        x=alt.X("Share:Q", axis=alt.Axis(format="%", orient="top", title=None, tickCount=5)),
        color=alt.Color("Of:N", sort=None, scale=alt.Scale(range=[GREY, BLUE]), legend=legend),
        tooltip=["Name", "Logs", "Cases"],
    )
    st.altair_chart(chart.properties(height=alt.Step(11)), alt="Traffic against cases")


def rate_point(tally: Tally) -> dict[str, float | None]:
    """Return a tally's `value`, `low` and `high`. Errors only widen the interval."""
    rate = possible_rate(tally)
    return dict(vars(rate)) if rate else {"value": None, "low": 0, "high": 1}


def pass_rates(groups: Mapping[str, Group]) -> None:
    rows = [
        {"Category": f"{name} ({passes(g)})", "Mark": g.mark} | rate_point(g)
        for name, g in groups.items()
    ]
    base = _chart(rows).encode(y=alt.Y("Category:N", sort=None, axis=NAME_AXIS))
    title = "Pass rate, with its 95% interval"
    ranges = base.mark_rule(color=GREY, strokeWidth=2).encode(
        x=alt.X("low:Q", scale=UNIT_SCALE, axis=PERCENT_AXIS, title=title), x2="high"
    )
    dots = base.mark_circle(size=170, opacity=1).encode(
        x="value:Q",
        color=alt.Color("Mark:N", scale=GRADE_SCALE, legend=BOTTOM_LEGEND),
        tooltip=["Category", "Mark", alt.Tooltip("value:Q", title="Pass rate", format=".0%")],
    )
    chart = (ranges + dots).properties(height=alt.Step(BAR_HEIGHT))
    st.altair_chart(chart, alt="Pass rate by category")


def rate_bars(rates: Mapping[str, Rate], measure: str) -> None:
    """Draw a bar with its interval for each named rate."""
    rows = [
        {"Name": f"{name} ({rate.hits:,} of {rate.total:,})", "value": rate.value} | vars(rate)
        for name, rate in rates.items()
    ]
    base = _chart(rows).encode(
        y=alt.Y("Name:N", sort=[str(row["Name"]) for row in rows], axis=NAME_AXIS)
    )
    title = f"{measure}, with its 95% interval"
    bars = base.mark_bar(color=PALETTE[0], opacity=0.45).encode(
        x=alt.X("value:Q", scale=UNIT_SCALE, axis=PERCENT_AXIS, title=title),
        tooltip=["Name", alt.Tooltip("value:Q", title=measure, format=".0%")],
    )
    ranges = base.mark_rule(color=GREY, strokeWidth=2).encode(
        x=alt.X("low:Q", title=title), x2="high"
    )
    st.altair_chart((bars + ranges).properties(height=alt.Step(BAR_HEIGHT)), alt=measure)


def errors_by_threshold(curve: Sequence[ThresholdErrors], best: float | None) -> None:
    """Chart false passes and false fails by threshold, with a line at the best threshold."""
    rows = [
        {"Pass mark": point.mark, "Error": name, "Rate": rate}
        for point in curve
        for name, rate in (
            ("False passes", point.false_pass_rate),
            ("False fails", point.false_fail_rate),
        )
    ]
    steps = _chart(rows).mark_line(interpolate="step-before")
    lines = steps.encode(
        x=alt.X("Pass mark:Q", scale=alt.Scale(zero=False)),
        y=alt.Y("Rate:Q", scale=UNIT_SCALE, axis=PERCENT_AXIS, title=None),
        color=alt.Color("Error:N", legend=BOTTOM_LEGEND),
        tooltip=["Pass mark", "Error", alt.Tooltip("Rate:Q", format=".0%")],
    )
    rule = _chart([{"Pass mark": best}]).mark_rule(color=GREY, strokeDash=[4, 4])
    chart = lines if best is None else lines + rule.encode(x="Pass mark:Q")
    st.altair_chart(chart.properties(height=300), alt="False passes and false fails by pass mark")


def over_time(rows: Rows, measure: str, *, is_share: bool = False, x_title: str = "Run") -> None:
    """Draw rates as lines over time.

    Rows have `step`, `series` and `value`, oldest first, and `low` and `high` if known.
    """
    scale, axis = (UNIT_SCALE, PERCENT_AXIS) if is_share else (alt.Scale(), alt.Axis(tickCount=5))
    base = _chart(rows).encode(
        x=alt.X("step:N", sort=None, title=x_title, axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        color=alt.Color("series:N", legend=SERIES_LEGEND),
        xOffset="series:N" if len({row["step"] for row in rows}) < len(rows) else alt.Undefined,
    )
    value = alt.Tooltip("value:Q", title=measure, format=".1%" if is_share else ".4~f")
    line = base.mark_line(point=alt.OverlayMarkDef(size=80)).encode(
        y=alt.Y("value:Q", title=measure, scale=scale, axis=axis), tooltip=["series", "step", value]
    )
    ranges = base.mark_rule(opacity=0.5, strokeWidth=2).encode(
        y=alt.Y("low:Q", title=measure), y2="high"
    )
    height = 300 + 10 * len({row["series"] for row in rows})
    chart = ranges + line if "low" in rows[0] else line
    st.altair_chart(chart.properties(height=height), alt=f"{measure} over time")


def heat_map(rows: Rows) -> None:
    """Draw each category's pass rate in each run.

    Rows have `Run`, `Category`, `Mark`, `Passed` and `Interval`.
    """
    run_axis = alt.Axis(labelAngle=0, orient="top", title=None, labelLimit=140)
    base = _chart(rows).encode(
        x=alt.X("Run:N", sort=None, axis=run_axis),
        y=alt.Y("Category:N", axis=NAME_AXIS),
        tooltip=["Run", "Category", "Passed", "Interval"],
    )
    cells = base.mark_rect(opacity=0.55, cornerRadius=3).encode(
        color=alt.Color("Mark:N", scale=GRADE_SCALE, legend=None)
    )
    words = base.mark_text(color="currentColor").encode(text="Passed:N")
    chart = (cells + words).properties(height=alt.Step(BAR_HEIGHT + 6))
    chart = chart.configure_scale(bandPaddingInner=0.06, rectBandPaddingInner=0.06)
    st.altair_chart(chart, alt="Pass rate by category and run")


def _chart(rows: Rows) -> alt.Chart:
    return alt.Chart(pd.DataFrame(rows))


def _theme_colour(topics: Sequence[Topic], legend: alt.Legend | None) -> alt.Color:
    themes = list(dict.fromkeys(topic.theme for topic in topics))
    colours = cycle(PALETTE)
    range_ = [GREY if name in (UNCATEGORISED, OTHER_SUBJECTS) else next(colours) for name in themes]
    return alt.Color("Theme:N", scale=alt.Scale(domain=themes, range=range_), legend=legend)


def _draw_selectable(chart: alt.Chart, key: str, alt_text: str, overlay: Any = None) -> None:
    """Draw a chart that puts the clicked topic's id in the URL."""
    click = alt.selection_point("topic", fields=["id"], toggle=False)
    chart = chart.add_params(click).encode(
        opacity=alt.condition(click, alt.value(0.85), alt.value(0.2))
    )

    def store_selection() -> None:
        for point in st.session_state[key]["selection"]["topic"]:
            st.query_params["topic"] = str(point["id"])

    st.altair_chart(
        chart + overlay if overlay else chart, key=key, on_select=store_selection, alt=alt_text
    )
