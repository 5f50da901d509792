import sys

import pytest

from tests.harness.command import Process


def python(source, input=None):
    return Process([sys.executable, "-u", "-c", source], None, input, {}, None)


def test_events_are_read_in_order_and_an_early_end_is_reported():
    lines = '{"type":"stream"}\n{"type":"status","seq":2}\n{"type":"status","seq":3}\n{"type":"summary"}\n'
    with python("import sys; sys.stdout.write(sys.stdin.read()); exit(3)", lines) as process:
        assert process.until(type="status")["seq"] == 2
        assert process.until(lambda event: event["seq"])["seq"] == 3
        with pytest.raises(AssertionError, match="before the command ended"):
            process.until(type="status")
        result = process.finish()
    assert (result.code, result.summary) == (3, {"type": "summary"})


def test_a_traceback_fails_the_test():
    with pytest.raises(AssertionError, match="ZeroDivisionError"), python("1 / 0") as process:
        process.finish()


def test_a_process_ends_with_its_block():
    with python("import signal; print('up'); signal.pause()") as process:
        process.until_line("up")
        assert process.running
    assert not process.running
