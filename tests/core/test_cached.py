import threading
from concurrent.futures import ThreadPoolExecutor

from graphlearn.core import cached_property


def test_a_value_is_kept_and_no_instance_waits_for_another():
    both = threading.Barrier(2, timeout=30)

    class Slow:
        @cached_property
        def value(self):
            return [both.wait()]

    slow = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        values = list(pool.map(lambda one: one.value, slow))
    assert sorted(values) == [[0], [1]]
    assert slow[0].value is values[0]
