import random
from contextlib import closing

import pytest

from monitor.state.rocks import RocksStore


@pytest.mark.parametrize("count", [0, 1, 8192, 8193, 40_000])
def test_values_come_in_the_order_of_their_keys_however_many_threads_look(tmp_path, count):
    stored = {b"ids/0/%d" % n: b"%d" % n for n in range(0, 30_000, 2)}
    draw = random.Random(count)
    keys = [b"ids/0/%d" % draw.randrange(30_000) for _ in range(count)]
    with closing(RocksStore(tmp_path)) as store:
        store.write(stored)
        assert store.read(keys) == [stored.get(key) for key in keys]
