import threading

import pytest

from scdemultiplex.core.workers import PIECES_AHEAD, Workers


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_nested_work_keeps_its_order_and_its_number_of_cores(threads):
    workers, running, most = Workers(threads), set(), []

    def square(number):
        running.add(threading.get_ident())
        threading.Event().wait(0.001)
        most.append(len(running))
        running.remove(threading.get_ident())
        return number * number

    first, second = workers.both(lambda: workers.map(square, range(30)), lambda: workers.map(square, [7, 5]))
    assert (first, second) == ([number * number for number in range(30)], [49, 25])
    assert max(most) <= threads


def test_a_task_gets_the_core_that_the_other_has_left():
    workers, meeting = Workers(2), threading.Barrier(2, timeout=30)
    met, _ = workers.both(lambda: workers.map(lambda _: meeting.wait(), range(2)), lambda: None)
    assert sorted(met) == [0, 1]


def test_a_stream_is_not_read_far_ahead():
    numbers = iter(range(1000))
    results = Workers(2).each(abs, numbers)
    assert next(results) == 0
    results.close()
    assert next(numbers) == 2 * PIECES_AHEAD + 1


def test_an_error_in_either_task_reaches_the_caller_and_frees_the_cores():
    workers = Workers(2)

    def fail():
        return workers.map(lambda number: 1 / number, range(50))

    for tasks in [(fail, list), (list, fail), (fail, fail)]:
        with pytest.raises(ZeroDivisionError):
            workers.both(*tasks)
    assert workers.map(abs, [-1, -2]) == [1, 2]
