import threading

import pytest

from beamcli.core.parallel import map_in_groups, map_in_order


def test_results_keep_their_order_when_later_work_ends_first():
    second_is_done = threading.Event()

    def work(number):
        assert second_is_done.wait(10) if number == 0 else not second_is_done.set()
        return number

    assert list(map_in_order(work, range(20), threads=2)) == list(range(20))


def test_items_are_taken_only_as_results_are_used():
    items = iter(range(1000))
    next(map_in_order(abs, items, threads=2))
    assert next(items) < 10


@pytest.mark.parametrize("lazily", [True, False])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 500])
def test_groups_cover_the_items_in_order_within_their_limit(lazily, threads, count):
    def work(group):
        assert 0 < len(group) <= 20
        return [-number for number in group]

    assert list(map_in_groups(work, range(count), count, threads, 20, lazily)) == [-n for n in range(count)]


@pytest.mark.parametrize("lazily", [True, False])
def test_a_failure_in_any_thread_reaches_the_caller(lazily):
    items = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        list(map_in_groups(lambda group: [1 / (number - 50) for number in group], items, 1000, 3, 4, lazily))
