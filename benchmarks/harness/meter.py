"""Counters that are read before and after a timed run, and gauges that are sampled during it."""

from collections.abc import Iterable
from contextlib import suppress

import psutil
from redis import Redis

from benchmarks.check import Figures
from benchmarks.harness.site import EFFECTS, Site

MIB = 2**20
# Adding up the rows of a larger database would take long, and would fill the caches.
_LARGEST_SUMMED = 256 * MIB

_TABLES = f"""
    SELECT relid::regclass::text, pg_total_relation_size(relid) FROM pg_stat_user_tables
    WHERE relname <> '{EFFECTS}'
"""


class Meter:
    """Make it just before the run. A counter that this Postgres lacks is left out."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._redis = Redis.from_url(site.redis.url)
        self._extensions = {name for (name,) in site.rows("SELECT extname FROM pg_extension")}
        self._sums_rows = sum(size for _, size in site.rows(_TABLES)) < _LARGEST_SUMMED
        self._peaks: Figures = {}
        self._before = self._totals()
        self._wal = self._wal_position()
        self._before |= self._cpu_ms()

    def sample(self) -> None:
        others = "SELECT pg_stat_get_db_numbackends(oid) - 1 FROM pg_database WHERE datname = %s"
        gauges = {
            "peak_connections": self._site.value(others, self._site.probe.info.dbname),
            "peak_redis_mib": self._redis.info("memory")["used_memory"] / MIB,
        }
        self._peaks = {name: max(now, self._peaks.get(name, 0)) for name, now in gauges.items()}

    def per_saga(self, sagas: int) -> Figures:
        after = self._cpu_ms()
        wal = (self._wal, self._wal_position())
        after |= self._totals()
        spent = {name: after[name] - before for name, before in self._before.items()}
        spent["cpu_ms"] = spent["postgres_ms"] + spent["redis_ms"] + spent["own_ms"]
        spent["wal_bytes"] = float(self._site.value("SELECT %s::pg_lsn - %s::pg_lsn", *wal[::-1]))
        if "pg_walinspect" in self._extensions:
            spent["commits"] = self._site.value(
                "SELECT coalesce(sum(count), 0)::int FROM pg_get_wal_stats(%s, %s, true) "
                """WHERE "resource_manager/record_type" = 'Transaction/COMMIT'""",
                *wal,
            )
        self._redis.close()
        figures = {name: total / sagas for name, total in spent.items()} | self._peaks
        return figures | ({"worker_mib": size} if (size := worker_mib()) else {})

    def _wal_position(self) -> str:
        return str(self._site.value("SELECT pg_current_wal_flush_lsn()::text"))

    def _totals(self) -> Figures:
        tables = dict(self._site.rows(_TABLES))
        pushes = self._redis.info("commandstats").get("cmdstat_lpush", {"calls": 0})
        totals = {"messages": pushes["calls"], "stored_bytes": sum(tables.values())}
        if self._sums_rows:
            sums = (f"SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {t} t" for t in tables)
            totals["live_row_bytes"] = sum(map(self._site.value, sums))
        if (count := statements(self._site)) is not None:
            totals["statements"] = count
        return totals

    def _cpu_ms(self) -> Figures:
        probe = psutil.Process(self._site.probe.info.backend_pid)
        postmaster = psutil.Process(probe.ppid())
        redis = psutil.Process(self._site.redis.process.pid)
        return {
            "postgres_ms": _cpu_ms({postmaster, *postmaster.children()} - {probe}),
            "redis_ms": _cpu_ms([redis]),
            "own_ms": _cpu_ms(set(psutil.Process().children(recursive=True)) - {redis}),
        }


def statements(site: Site, *, besides: Iterable[str] = ()) -> int | None:
    """How many Postgres has run in the trial's database."""
    if not site.value("SELECT to_regclass('pg_stat_statements') IS NOT NULL"):
        return None
    counted = site.value(
        "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements JOIN pg_database d ON d.oid = dbid "
        "WHERE datname = current_database() AND query <> ALL(%s)",
        list(besides),
    )
    return int(counted)


def worker_mib() -> float:
    family = psutil.Process().children(recursive=True)
    return float(sum(p.memory_info().rss for p in family if "worker" in p.cmdline())) / MIB


def _cpu_ms(processes: Iterable[psutil.Process]) -> float:
    """A process that has ended counts among its parent's children."""
    seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return 1000 * seconds
