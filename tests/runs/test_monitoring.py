from cofunction.engine.job import Snapshot
from cofunction.engine.runs.monitoring import StageFormatter, throttle_snapshots
from cofunction.engine.schema import Summary


class FakeClock:
    def __init__(self):
        self.seconds = 0

    def __call__(self):
        return self.seconds


def format_stages(*samples):
    """Return the stage text for each of `samples`, which are (elapsed seconds, progress) pairs."""
    clock = FakeClock()
    formatter, texts = StageFormatter(clock), []
    for clock.seconds, progress in samples:
        texts.append(formatter.format_stage(Snapshot.from_output(progress, "Working", Summary())))
    return texts


def test_time_estimate_excludes_compilation():
    texts = format_stages(
        (0, 0), (60, 0.1), (62, 0.11), (80, 0.2), (210, 0.85), (235, 0.975), (240, 1)
    )
    suffixes = [text.removeprefix("Working") for text in texts]
    assert suffixes == ["", "", "", " (about 3 min left)", " (about 30 s left)", "", ""]


def test_short_or_stalled_job_has_no_time_estimate():
    assert set(format_stages((0, 0.1), (6, 0.5), (12, 1))) == {"Working"}
    assert set(format_stages((0, 0.1), (100, 0.1))) == {"Working"}


def test_throttle_builds_only_new_stages_due_snapshots_and_the_final_one():
    clock, build_times = FakeClock(), []
    steps = [(0, 0, "A"), (0.01, 0.1, "A"), (0.02, 0.2, "B"), (0.03, 0.3, "B")]
    steps += [(0.5, 0.4, "B"), (0.51, 0.5, "B"), (0.52, 1, "B")]

    def build_output():
        build_times.append(clock.seconds)
        return Summary(), {}

    def iter_snapshots():
        for clock.seconds, progress, stage in steps:
            yield Snapshot(progress, stage, build_output)

    for snapshot in throttle_snapshots(iter_snapshots(), clock):
        assert snapshot.tables == {}
    assert build_times == [0, 0.02, 0.5, 0.52]
