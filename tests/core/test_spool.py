import pickle
import tracemalloc

from gapsight.core.intervals import Rate
from gapsight.core.record import Record
from gapsight.core.spool import Spool


class Rates(Record):
    rates: Spool[Rate]


def test_a_long_spool_reads_like_a_list():
    rates = [Rate.of(count, 2000) for count in range(1200)]
    spool = Spool(rates)
    assert (list(spool), spool[-1], spool[498:503]) == (rates, rates[-1], tuple(rates[498:503]))
    assert pickle.loads(pickle.dumps(spool)) == spool
    assert Rates.model_validate_json(Rates(rates=spool).model_dump_json()).rates == rates


def test_memory_does_not_follow_its_length():
    def peak(length):
        tracemalloc.start()
        Spool(Rate.of(count, length) for count in range(length))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(10_000) < 1.5 * peak(1_000)
