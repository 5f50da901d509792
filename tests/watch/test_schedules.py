from collections import Counter

from tests.watch.schedules import run_schedule


def test_no_schedule_of_writes_and_faults_gives_a_wrong_view_or_an_early_pass():
    outcomes = Counter()
    for seed in range(120):
        try:
            outcomes += run_schedule(seed)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    assert outcomes["ready"] > 200 and outcomes["timeout"] > 200
