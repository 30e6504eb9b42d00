"""What the samples' sidecars cannot say: arguments, marks, messages and options of single readers."""

import cProfile
import io
import json
import pstats
from collections import Counter

import pytest
from engine import timed
from expectations import SAMPLES

from trace2perfetto import ConversionError, convert, read


def totals(path, **options):
    return [(row.name, row.total_ns) for row in read(path, **options).rows()]


def test_mxnet_counters_keep_their_true_units_and_doubling_is_said(load):
    old = SAMPLES / "mxnet" / "v1.2.1-doubled-operators-old-header.txt"
    marks = {s.name: s.args for s in load(old) if s.category == "mark"}
    assert (marks["Memory: cpu/0"]["peak_bytes"], marks["MXNet C API Calls"]["last"]) == (1_014_096, 123)
    assert "twice" in read(old).warnings[0]
    assert read(SAMPLES / "mxnet" / "v1.9.1-two-dumps-cumulative.txt").warnings == ()


def test_inferred_nesting_is_labelled(load):
    slices = timed(load(SAMPLES / "timeroutputs" / "v0.5.29-nested-whitespace-collapsed.txt"))
    assert all(bool(s.parent) == ("nesting_inferred" in s.args) for s in slices)
    assert next(s.args["allocated_bytes"] for s in slices if s.name == "read mesh") == round(7.30 * 2**20)


def test_children_that_exceed_their_parent_are_kept_and_reported(tmp_path):
    (warning,) = convert(SAMPLES / "timeroutputs" / "child-at-172-percent.txt", tmp_path / "out").warnings
    assert "add up to more" in warning and "pressure solve" in warning


@pytest.mark.parametrize(("outer_ms", "parent"), [(100, "ExecutorRunTimer"), (50, None)])
def test_the_paddle_executor_encloses_the_rest_only_if_it_fits(write, outer_ms, parent):
    rows = [
        f"Stat={name} TID=1 total={ms} avg={ms} max={ms} min={ms} count=1\n"
        for name, ms in (("mul", 60), ("ExecutorRunTimer", outer_ms))
    ]
    assert next(row.parent for row in read(write("".join(rows))).rows() if row.name == "mul") == parent


def test_torch_shows_the_rest_of_its_footer_and_gpu_labels_apart(load):
    slices = load(SAMPLES / "torch" / "before-5-steps-top12.txt")
    assert sum(s.dur for s in slices if s.category in ("cpu", "unlisted")) == 20_173_000
    labels = load(SAMPLES / "torch" / "gpu-annotations-look-like-kernels.txt")
    assert {s.name: s.dur for s in labels if s.category == "inclusive"} == {
        "ProfilerStep*": 96_000_000,
        "nccl:all_reduce": 18_000_000,
    }


def test_torch_needs_no_column_of_device_means(write):
    text = "Name  Self CPU %  Self CPU  CPU total  Self CUDA  CUDA total  # of Calls\n"
    text += "gemm  0.00%  0.000us  0.000us  6.000ms  6.000ms  3\n"
    assert totals(write(text)) == [("gemm", 6_000_000)]


def test_cprofile_text_and_binary_agree(write, tmp_path):
    def inner(count):
        return sum(sorted(range(count, 0, -1)))

    def outer():
        return [inner(50_000) for _ in range(10)]

    profile, text = cProfile.Profile(), io.StringIO()
    profile.runcall(outer)
    profile.dump_stats(tmp_path / "run.prof")
    pstats.Stats(profile, stream=text).print_stats()
    binary, printed = (read(path).rows() for path in (tmp_path / "run.prof", write(text.getvalue())))
    exact = {row.name: row for row in binary if row.category == "cpu"}
    printed = [row for row in printed if row.category == "cpu"]
    assert len(printed) >= 4
    for row in printed:
        assert (row.calls, row.total_ns) == (
            exact[row.name].calls,
            pytest.approx(exact[row.name].total_ns, abs=500_001),
        )
    assert next(row.parent for row in binary if row.category == "inclusive" and "sorted" in row.name).endswith(
        "(inner)"
    )


def test_the_files_of_a_rocprof_run_share_one_clock(load, write, engine):
    api = '"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"\n'
    kernels = '"Kind","Agent_Id","Queue_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp"\n'
    files = [
        write(api + '"HIP_RUNTIME_API","hipLaunchKernel",1,1,7,9100000000000001,9100000000000501\n', "api.csv"),
        write(
            kernels + '"KERNEL_DISPATCH",1,2,"scale(float*, int)",7,9100000000000902,9100000000001902\n', "kernels.csv"
        ),
        write('"Name","Calls","TotalDurationNs"\n"scale(float*, int)",1,1000\n', "stats.csv"),
    ]
    assert [(s.name, s.ts, s.dur) for s in timed(load(files))] == [("hipLaunchKernel", 0, 500), ("scale", 901, 1000)]
    assert engine.flows() == [("hipLaunchKernel", 0, "scale", 901)]


NSYS = " Time (%)  Total Time (ns)  Instances  Avg (ns)  Med (ns)  Min (ns)  Max (ns)  StdDev (ns)  {}\n"


def one_call(percent, ns, fraction):
    cells = [percent, ns, "1", ns + fraction, ns + fraction, ns, ns, "0" + fraction, "k(int)"]
    return NSYS.format("Name") + "  ".join(cells) + "\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (one_call("100,0", "2.119.060", ",0"), 2_119_060),
        (one_call("100.0", "21,19,060", ".0"), 2_119_060),
        (NSYS.format("Name") + "100.0  113,507,6…  2  500.0  500.0  500  500  0.0  k(int)\n", 1000),
        (
            NSYS.format("Category  Operation") + "100.0  700  1  700.0  700.0  700  700  0.0  CUDA_KERNEL  k(int)\n"
            + NSYS.format("Name") + "100.0  700  1  700.0  700.0  700  700  0.0  k(int)\n",
            700,
        ),
        (json.dumps([{"Time (%)": 100.0, "Total Time (ns)": 9, "Instances": 1, "Avg (ns)": 9.0, "Min (ns)": 9,
                      "Name": "k(int)"}], indent=2), 9),
        ("  k(int) (8, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 7.0\n    Duration   us   61,09\n", 61_090),
        ("  k(int) (8, 1, 1)x(32, 1, 1), Device 0, CC 7.0, Invocations 2\n"
         "    Duration  nsecond  1,000  3,000  2,000\n", 4000),
    ],
)  # fmt: skip
def test_nsight_reports(write, text, expected):
    assert [(row.category, row.name, row.total_ns) for row in read(write(text)).rows()] == [
        ("kernel", "k(int)", expected)
    ]


@pytest.mark.parametrize(
    ("text", "options", "expected_ms"),
    [
        ("Results\n\nname;total\n;ms\nload;1.234,5\n", {}, 1234.5),
        ("┌──────┬───────┐\n│ Step │ Time  │\n├──────┼───────┤\n│ load │ 1m 3s │\n└──────┴───────┘\n", {}, 63_000),
        ("Function  Calls  Mean (ms)\nload          4        2.5\nTotal         4        2.5\n", {}, 10),
        ("name,time\nload,2\n", {"unit": "ms"}, 2),
        ("op,before (ms),after (ms)\nload,2,3\n", {"columns": "name=op,time=after"}, 3),
        ("was,dauer\nload,2\n", {"columns": {"name": "1", "time": "2"}, "unit": "s"}, 2000),
    ],
)
def test_plain_tables(write, text, options, expected_ms):
    profile = read(write(text), **options)
    assert ([(row.name, row.total_ns) for row in profile.rows()], profile.warnings) == (
        [("load", expected_ms * 1e6)],
        (),
    )


def test_an_assumed_unit_is_said_and_a_grid_is_refused(write):
    assert "seconds were assumed" in read(write("name,time\nload,2\n")).warnings[0]
    with pytest.raises(ConversionError, match="benchmark grid"):
        read(write("op,before (ms),after (ms)\nload,2,3\n"))


def test_an_unstamped_result_starts_at_the_stamp_before_it(load, write):
    stamp = "2024-05-01 10:00:{}.000000: I tensorflow/core/gpu.cc:11] Creating device\n"
    slices = load(write(stamp.format("00") + "foldl 8.5 sec\n" + stamp.format("10") + "while 7.25 sec\n"))
    found = [(s.name, s.ts, s.dur, s.args.get("start_slack_ns"), s.args.get("synthetic")) for s in timed(slices)]
    assert found == [("foldl", 0, 8_500_000_000, 1_500_000_000, None), ("while", 10**10, 7_250_000_000, None, None)]
    assert [s.ts for s in slices if s.category == "log"] == [0, 10**10]


def test_midnight_is_no_jump_back_but_another_run_is(load, write):
    lines = ["23:59:59 a took 1.0 s", "00:00:02 b took 1.0 s", "22:00:00 c took 1.0 s"]
    found = {s.name: (s.ts, s.track) for s in timed(load(write("\n".join(lines))))}
    assert found == {"a": (0, "run 1 · CPU"), "b": (3 * 10**9, "run 1 · CPU"), "c": (0, "run 2 · CPU")}


@pytest.mark.parametrize(
    "message",
    [
        "timeout: 2.5 s",
        "avg step time: 1.5 s",
        "will finish in 3.0 s",
        "took 3.5 GB",
        "step time: 2.0 ms/it",
        "sleeping for 1.5 s",
        "clip length 4.5 s",
        "retrying in 5 s",
        "took 2.0 s per epoch",
    ],
)
def test_what_is_no_measurement_is_no_slice(write, message):
    assert totals(write(f"2024-05-01 10:00:00 INFO {message}\n")) == []


def test_instants_are_capped_and_the_rest_counted(load, write):
    path = write("".join(f"2024-05-01 10:00:00.{index:06} INFO tick\n" for index in range(10_005)))
    assert Counter(s.category for s in load(path))["log"] == 10_000
    assert "5 more stamped lines left out" in read(path).warnings[0]


def test_a_pattern_reads_a_log_of_ones_own(load, write):
    path = write("@100.5 <parse> 250ms\nnoise 3ms\n@101.0 <emit> 1s\n")
    pattern = r"@(?P<time>[\d.]+) <(?P<name>\w+)> (?P<duration>\d+)(?P<unit>m?s)"
    assert [(s.name, s.ts, s.dur) for s in timed(load(path, pattern=pattern))] == [
        ("emit", 0, 10**9),
        ("parse", 250_000_000, 250_000_000),
    ]


def test_log_timings_beside_a_profile_are_mentioned_and_can_be_had(command, write):
    path = write("load took 2.5 s\n" + (SAMPLES / "pastes" / "00-undamaged-nvprof.txt").read_text())
    assert "--from nvprof,log" in command(path)[2]
    assert totals(path, from_="nvprof,log") == [*totals(path), ("load", 2_500_000_000)]


def test_a_kineto_trace_is_repaired_and_its_losses_are_said(write, engine, tmp_path):
    gpu = {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7}
    events = [
        {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 5, "tid": 5, "ts": 0, "dur": 1},
        {"ph": "s", "id": 1, "cat": "ac2g", "name": "ac2g", "pid": 5, "tid": 5, "ts": 0},
        gpu | {"name": "first", "ts": 2, "dur": 5, "args": {"grid": [8, 1, 1], "External id": 3}},
        gpu | {"name": "second", "ts": 4, "dur": 5},
        {"ph": "f", "bp": "e", "id": 1, "cat": "ac2g", "name": "ac2g", "pid": 0, "tid": 7, "ts": 2},
        {"ph": "O", "name": "snapshot", "ts": 1},
    ]
    result = convert(write(json.dumps({"host_name": "secret-host", "traceEvents": events})), tmp_path / "out.json")
    slices = timed(engine.slices(result.output))
    assert [(s.category, s.ts, s.dur) for s in slices] == [
        ("api", 0, 1000),
        ("kernel", 2000, 5000),
        ("kernel", 4000, 5000),
    ]
    assert slices[1].args == {"grid": "8 x 1 x 1", "external_id": 3}
    assert engine.flows() == [("cudaLaunchKernel", 0, "first", 2000)]
    assert '1 event of phase "O" could not be carried over' in result.warnings[0]
    assert b"secret-host" not in result.output.read_bytes()


def test_the_runs_of_our_own_trace_stay_apart(tmp_path):
    paste = SAMPLES / "pastes" / "22-before-and-after-in-one-comment.md"
    for options in ({}, {"diff": True}):
        trace = convert(paste, tmp_path / "both.pftrace", **options).output
        original, again = (
            json.loads(convert(path, diff=True, report_format="json").report)["diff"] for path in (paste, trace)
        )
        assert again["categories"] == original["categories"]
