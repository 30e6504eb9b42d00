"""--layout step and calls, --report and --diff."""

import json
import re

import pytest
from engine import timed
from expectations import EXAMPLES, SAMPLES

from trace2perfetto import convert

BEFORE, AFTER, TRAINING = (EXAMPLES / name for name in ("before.txt", "after.txt", "training.sqlite"))
SOLVER = """\
==1== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   60.00%  600.00ms       200  3.0000ms  2.9000ms  3.5000ms  relax(float*)
                   30.00%  300.00ms       402  746.27us  1.0000us  900.00us  [CUDA memcpy HtoD]
                   10.00%  100.00ms       200  500.00us  400.00us  600.00us  norm(float const *)
      API calls:   80.00%  2.00000s         5  400.00ms  10.000us  1.99900s  cudaMalloc
                   16.00%  400.00ms       200  2.0000ms  1.0000ms  3.0000ms  cudaDeviceSynchronize
                    4.00%  100.00ms       400  250.00us  5.0000us  96.000ms  cudaLaunchKernel
"""


def data(inputs, **options):
    return json.loads(convert(inputs, report_format="json", **options).report)


def table(write, name, *rows):
    return write("Name\tCalls\tTotal (ms)\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows), name)


def test_the_step_layout_sets_one_time_cost_apart(load, write):
    found = {(s.name, s.args["phase"]): s.dur for s in timed(load(write(SOLVER), layout="step"))}
    assert found == {
        ("cudaMalloc", "one-time"): 2_000_000_000,
        ("cudaLaunchKernel", "one-time"): 96_000_000,
        ("cudaLaunchKernel", "step"): 20_000,
        ("cudaDeviceSynchronize", "step"): 2_000_000,
        ("relax", "step"): 3_000_000,
        ("norm", "step"): 500_000,
        ("[CUDA memcpy HtoD]", "step"): 1_500_000,
    }


def test_the_calls_layout_reproduces_the_table_step_by_step(load, write):
    slices = timed(load(write(SOLVER), layout="calls"))
    relax = [s.dur for s in slices if s.name == "relax"]
    assert (len(relax), sum(relax), min(relax), max(relax)) == (200, 600_000_000, 2_900_000, 3_500_000)
    assert [s.name for s in slices if s.category == "kernel"][:4] == ["relax", "norm"] * 2
    assert all(s.args["synthetic"] for s in slices)


def test_a_billion_calls_are_folded(engine, write, tmp_path):
    engine.load(
        convert(table(write, "a", ("len", 10**9, 5000), ("main", 1, 2)), tmp_path / "out", layout="calls").output
    )
    (found,) = engine.query(
        "select count() n, sum(dur) ns, sum(extract_arg(arg_set_id, 'debug.calls')) calls from slice where name = 'len'"
    )
    assert (found["ns"], found["calls"]) == (5 * 10**9, 10**9)
    assert found["n"] < 250_000


def test_the_calls_layout_keeps_real_times_and_unfolds_a_drawn_table(load, write, tmp_path):
    log = write("2026-01-05 10:00:01,000 INFO load took 0.5 s\n2026-01-05 10:00:09,000 INFO load took 2.0 s\n", "a.log")
    assert [(s.ts, s.dur) for s in timed(load(log, layout="calls"))] == [(0, 500_000_000), (6_500_000_000, 2 * 10**9)]
    drawn = convert(table(write, "a", ("len", 4, 8), ("main", 1, 2)), tmp_path / "totals.pftrace").output
    assert sorted(s.name for s in timed(load(drawn, layout="calls"))) == ["len"] * 4 + ["main"]


@pytest.mark.parametrize("layout", ["totals", "calls"])
def test_a_real_timeline_can_be_laid_out_and_reported_on_again(layout, tmp_path):
    (original,) = data(TRAINING)["runs"]
    (again,) = data(convert(TRAINING, tmp_path / "out", layout=layout).output)["runs"]
    assert again["categories"] == original["categories"]
    assert sorted((row["name"], row["calls"]) for row in again["rows"]) == sorted(
        (row["name"], row["calls"]) for row in original["rows"]
    )


def test_the_report_states_what_the_numbers_prove(command, write, tmp_path):
    status, report, _ = command(write(SOLVER), "--report")
    assert (status, list((tmp_path / "cwd").iterdir())) == (0, [])
    assert "200 steps, from the call counts" in report
    assert "Copies are 30% of GPU time (300 ms of 1.00 s)" in report
    assert "One `cudaMalloc` call is 1.999 s of its 2.000 s" in report
    assert "Blocking API calls take 400 ms" in report
    assert re.search(r"\| `relax` +\| +600 ms \| +85.7% \| +200 \| +3.00 ms \|", report)


def test_nested_rows_count_once():
    (run,) = data(SAMPLES / "timeroutputs" / "v0.5.29-nested-whitespace-collapsed.txt")["runs"]
    assert run["categories"]["cpu"] == pytest.approx(0.984 * 217e6, rel=0.01)


def test_gpu_busy_time_is_a_union():
    (run,) = data(SAMPLES / "nsys-db" / "db-graph-nodes-share-one-launch.sqlite")["runs"]
    (busy,) = (each for each in run["findings"] if each["kind"] == "gpu_busy")
    assert (busy["busy_ns"], busy["span_ns"], busy["idle_gaps"][0]) == (
        12_600,
        58_200,
        {"start_ns": 9200, "duration_ns": 41_800},
    )


def test_unrelated_counts_are_no_steps(write):
    assert data(table(write, "a", ("a", 7, 1), ("b", 12, 1), ("c", 31, 1), ("d", 100, 1)))["runs"][0]["steps"] is None


def test_a_diff_is_per_step_and_missing_rows_are_not_zero():
    diff = data([BEFORE, AFTER], diff=True)["diff"]
    rows = {row["name"]: row for row in diff["rows"]}
    assert [run["steps"]["count"] for run in diff["runs"]] == [5, 8]
    assert (rows["forward pass 1"]["before_ns"], rows["forward pass 1"]["after_ns"]) == (1_506_000 / 5, 10_681_000 / 8)
    assert (diff["rows"][0]["name"], diff["rows"][0]["before_ns"], diff["rows"][0]["change_ns"]) == (
        "aten::sort",
        None,
        None,
    )
    assert "not listed" in convert([BEFORE, AFTER], diff=True).report


@pytest.mark.parametrize("path", [BEFORE, TRAINING])
def test_a_file_against_itself_shows_no_change(command, path):
    status, report, _ = command(path, path, "--diff", "--fail-above", "0")
    assert (status, "No change in any" in report) == (0, True)


def test_fail_above(command):
    assert command(BEFORE, AFTER, "--diff", "--fail-above", "100")[0] == 3
    assert command(BEFORE, AFTER, "--diff", "--fail-above", "110")[0] == 0
    assert command(AFTER, BEFORE, "--diff", "--fail-above", "0")[0] == 0


def test_rows_match_across_spellings_only_where_unambiguous(write):
    before = [("_Z5scaleIfLi256EEvPT_S0_", 1, 1), ("void reduce_rows<flo...", 1, 2), ("void gemm_kernel<flo...", 1, 3)]
    after = [("void scale<float, int=256>(float*, float)", 1, 2), ("void reduce_rows<float>(int)", 1, 4)]
    after += [("void gemm_kernel<float, 1>(int)", 1, 5), ("void gemm_kernel<float, 2>(int)", 1, 6)]
    rows = data([table(write, "a", *before), table(write, "b", *after)], diff=True)["diff"]["rows"]
    assert [row["change_ns"] for row in rows] == [None, None, None, 2e6, 1e6]


def test_two_tables_of_one_paste_lie_side_by_side(load, write, engine):
    paste = SAMPLES / "pastes" / "22-before-and-after-in-one-comment.md"
    assert data(paste, diff=True)["diff"]["runs"][0]["label"] == "Before (v1.4)"
    three = write(paste.read_text() + "\n" + BEFORE.read_text())
    slices = timed(load(three, "json", diff=True, run=[1, 2], label=["old", "new"]))
    tracks = [row["name"] for row in engine.query("select name from thread where tid > 1 order by tid")]
    assert tracks[:4] == [f"{track} (synthetic) · {label}" for track in ("CPU", "API") for label in ("old", "new")]
    assert all(min(s.ts for s in slices if s.track == track) == 0 for track in tracks[:4])


@pytest.mark.parametrize("mode", ["report", "diff"])
def test_names_stay_text_in_markdown(write, mode):
    def trace(duration):
        names = ["a|b", "`tick`", "<img src=x>", "@name", "\x1b[31mred\nline", "slash\\|bar"]
        events = [{"ph": "X", "name": name, "ts": 10 * index, "dur": duration} for index, name in enumerate(names)]
        return write(json.dumps(events), f"@{duration}.json")

    report = convert([trace(1), trace(2)], **{mode: True}).report
    assert "\x1b" not in report
    assert not re.search("[@<]", re.sub(r"(`+).*?\1", "", report))
    for block in report.split("\n\n"):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in block.splitlines()}) == 1
