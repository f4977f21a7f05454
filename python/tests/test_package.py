import datetime
import json
import os
import warnings
from pathlib import Path
from xml.etree import ElementTree

import pandas
import pytest
from playwright.sync_api import expect
from support import as_json, small_set, with_events, write

import tracewell

MARKUP = '</text></svg></iframe><img src=x onerror="document.title=1">&amp'
pytestmark = pytest.mark.filterwarnings("ignore::tracewell.TracewellWarning")


def test_answers_are_the_programs(windows_trace):
    trace = tracewell.open(windows_trace)
    assert trace.info() == as_json("info", windows_trace)
    assert trace.table("samples", top=50).to_dicts() == as_json(
        "report", "samples", windows_trace, "--top=50"
    )
    assert trace.stacks("tree", include=["PerfView", "clr"], fold_percent=2.5).to_dicts() == as_json(
        "stacks", windows_trace, "--view=tree", "--include=PerfView", "--include=clr", "--fold-percent=2.5"
    )
    findings = [vars(finding) for finding in trace.findings()]
    assert findings and findings == as_json("explain", windows_trace)


def test_a_selection_holds_for_every_question(windows_trace):
    whole = tracewell.open(windows_trace)
    part = whole.select(process=[4, "PerfView"], start=1.5, end=datetime.timedelta(seconds=3))
    flags = ["--process=4", "--process=PerfView", "--from=1500ms", "--to=3"]
    count = len(as_json("report", "samples", windows_trace, *flags))
    assert 0 < count == len(part.table("samples")) < len(whole.table("samples"))
    assert part.sql("select count(*) as n from samples").to_dicts() == [{"n": count}]
    assert len(part.select(process=None, start=None, end=None).table("samples")) == len(
        whole.table("samples")
    )


def test_a_time_from_pandas_keeps_its_nanoseconds(windows_trace):
    trace = tracewell.open(windows_trace)
    time = next(
        time for time in trace.table("samples", top=99).to_pandas()["time_ns"][50:] if time.nanoseconds
    )
    exact = trace.select(start=time + pandas.Timedelta(1, "ns")).table("samples", top=1)
    assert exact.to_dicts() == as_json(
        "report", "samples", windows_trace, f"--from={time.value + 1}ns", "--top=1"
    )


def test_sets_and_diffs():
    traces = tracewell.open(small_set())
    assert traces.trend("parse").to_dicts() == as_json("fleet", "trend", "set", "--focus=parse")
    assert "parse" in traces.changes("build = 1", "build = 2").to_polars()["name"]
    assert traces.outliers().to_dicts() == as_json("fleet", "outliers", "set")
    assert "parse" in traces.stacks().to_polars()["name"]
    with pytest.raises(tracewell.RequestError, match="whole traces"):
        traces.select(process="app").trend()
    before, after = "runs/build=1/0.folded", "runs/build=2/0.folded"
    assert tracewell.open(before).diff(after).to_dicts() == as_json("diff", before, after)


def test_no_text_is_taken_for_an_option_and_the_folder_may_change():
    trace = tracewell.open(write("--help", "main;-f 1\n"))
    os.chdir("/")
    assert trace.sql("-- a comment\nselect 7 as n").to_dicts() == [{"n": 7}]
    assert trace.stacks(find="-f", sort="-inc", columns="name").to_dicts() == [{"name": "-f"}]


def test_stacks_become_lists_with_their_exact_names():
    names = ["a;b", 'say "é"']
    profile = {"type": "sampled", "name": "p", "unit": "none", "samples": [[0, 1], []], "weights": [1, 1]}
    document = {"shared": {"frames": [{"name": name} for name in names]}, "profiles": [profile]}
    document["$schema"] = "https://www.speedscope.app/file-format-schema.json"
    trace = tracewell.open(write("a.json", json.dumps(document)))
    for table in [trace.table("samples"), trace.sql("select stack from samples")]:
        assert table.with_lists().to_polars()["stack"].to_list() == [names, None]


def test_a_large_answer_outlives_its_file():
    trace = tracewell.open(write("a.folded", "main 1\n"))
    table = trace.sql("select printf('%.*c', 20000000, 'x') as text")
    assert table.to_polars()["text"][0] == "x" * 20_000_000


def test_errors_have_the_programs_message():
    with pytest.raises(tracewell.TracewellError, match="missing.etl") as failure:
        tracewell.open("missing.etl")
    assert failure.value.status == 1 and not isinstance(failure.value, tracewell.RequestError)
    trace = tracewell.open(write("a.folded", "main 1\n"))
    with pytest.raises(tracewell.RequestError, match="^SQL: no such column: absent"):
        trace.sql("select absent from samples")
    with pytest.raises(tracewell.RequestError, match="^unexpected argument '--colums'"):
        trace.table("samples", colums="pid")


def test_what_the_program_says_is_a_warning_at_the_callers_line():
    with pytest.warns(tracewell.TracewellWarning, match="line") as opening:
        trace = tracewell.open(write("a.folded", "main;f 1\n" * 30 + "damaged\n"))
    assert opening[0].filename == __file__
    with warnings.catch_warnings(record=True) as later:
        warnings.simplefilter("always")
        table = trace.table("samples", where="weight > 5")
    assert [str(warning.message)[:12] for warning in later] == ["No row meets"]
    assert table.notes[: len(trace.notes)] == trace.notes and len(table.notes) > len(trace.notes)


def test_a_timeline_has_the_area_of_its_rows(windows_trace):
    trace = tracewell.open(windows_trace)
    rows = trace.timeline_table(series=2, steps=50).to_dicts()
    assert len(rows) == 150 and [row["series"] for row in rows[:3]][2] == "other"
    [total] = trace.sql("select sum(weight) as ns from samples where not idle").to_dicts()
    assert sum(row["value"] * row["duration_ns"] for row in rows) == pytest.approx(total["ns"], rel=1e-3)
    drawn = ElementTree.fromstring(trace.timeline(series=2).svg)
    assert [title.text for title in drawn.findall(".//{*}title")] == [row["series"] for row in rows[:3]]


def test_every_graph_can_be_drawn(windows_trace):
    trace, drawn = tracewell.open(windows_trace), 0
    for view in trace.info()["views"]:
        try:
            svg = trace.timeline(view["name"]).svg
        except tracewell.RequestError as refusal:
            assert "has no graph" in str(refusal)
        else:
            assert "NaN" not in svg and "inf" not in svg.split("<g>")[0]
            drawn += bool(ElementTree.fromstring(svg).findall("{*}g"))
    assert drawn > 10


def test_names_stay_text_in_a_notebook(page):
    events = tracewell.open(with_events("a.json", [{"word": MARKUP}, {"word": "plain"}]))
    stacks = tracewell.open(write("a.folded", f"main;{MARKUP} 9\nmain;other 1\n"))
    flame_graph = stacks.flame_graph()
    timeline = events.timeline("events", by="word")
    page.set_content(
        events.events(columns="word")._repr_html_() + timeline._repr_svg_() + flame_graph._repr_html_()
    )
    frame = page.frame_locator("iframe")
    expect(page.locator("td").first).to_have_text(MARKUP)
    assert MARKUP in page.locator("svg title").all_text_contents()
    expect(frame.locator("#frames text", has_text=MARKUP)).to_have_count(1)
    assert page.locator("img").count() == frame.locator("img").count() == 0
    assert any(MARKUP in text for text in ElementTree.fromstring(flame_graph._repr_svg_()).itertext())


def test_a_flame_graph_zooms_in_its_frame(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_content(tracewell.open(write("a.folded", "main;f 3\nmain;g 1\n")).flame_graph()._repr_html_())
    bar = page.frame_locator("iframe").locator("#frames g", has_text="g (1 samples")
    assert page.frame_locator("iframe").locator("body > svg").bounding_box()["width"] > 1000
    bar.click()
    expect(bar.locator("rect")).to_have_attribute("width", "100.0000%")
    assert errors == []


def test_the_manuals_notebook_has_no_outputs():
    cells = json.loads((Path(__file__).parents[2] / "docs/guides/notebook.ipynb").read_text())["cells"]
    assert cells and not any(cell.get("outputs") for cell in cells)
