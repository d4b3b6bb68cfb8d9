"""Threads that take turns."""

from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from time import sleep

import pytest

from seqindex.base.threads import in_turn


def test_a_turn_is_held_only_while_processing():
    turn, held = Lock(), []

    def items():
        for item in (1, None, 3):
            held.append(("waiting", turn.locked()))
            yield item

    def twice(given):
        for item in given:
            held.append(("processing", turn.locked()))
            yield from (item, item)

    assert [(each, turn.locked()) for each in in_turn(turn, twice, items())] == [
        (each, False) for each in (1, 1, None, None, 3, 3)
    ]
    assert held == [("waiting", False), ("processing", True)] * 3


def test_no_two_threads_process_at_once():
    turn, inside = Lock(), []

    def crowd(given):
        for item in given:
            inside.append(item)
            sleep(0.001)
            count = len(inside)
            inside.pop()
            yield count

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: max(in_turn(turn, crowd, range(10))), range(4))) == [1] * 4


@pytest.mark.parametrize("in_items", [True, False])
def test_an_error_gives_the_turn_back(in_items):
    def failing(given):
        return (1 / item for item in given)

    turn = Lock()
    with pytest.raises(ZeroDivisionError):
        list(in_turn(turn, iter, failing([1, 0])) if in_items else in_turn(turn, failing, [1, 0]))
    assert not turn.locked()
