"""The main comparison as an SVG bar chart."""

from xml.sax.saxutils import escape

from benchmarks.contenders import CONTENDERS
from benchmarks.report import Report
from benchmarks.targets import RATE, WORKLOADS

_LABELS = {
    "engine-bulk": "This engine, batch steps started in bulk",
    "engine-batch": "This engine, batch steps",
    "engine-one-queue": "This engine",
    "engine-step-queues": "This engine, a queue per step",
    "restate-once": "Restate, with idempotency rows",
    "chain": "A bare Celery chain",
    "floor": "The step bodies alone, in one process",
}
_AT_THEIR_BEST = {"restate": "Restate at its best", "dbos": "DBOS at its best"}
_WIDTH, _LEFT, _LONGEST, _TOP, _ROW = 780, 320, 380, 64, 28
# An image cannot see the page's theme, only the system's, so it brings a background of its own.
_STYLE = """
svg { font: 14px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .note { fill: #59636e; font-size: 12px }
.engine { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .page { fill: #0d1117 } .note { fill: #9198a1 }
  .engine { fill: #4493f8 } .peer { fill: #6e7681 }
}
"""
CHARTED = WORKLOADS["steps"].contenders | WORKLOADS["batch"].contenders


def draw(report: Report) -> str:
    bars = _bars(report)
    height = _TOP + _ROW * len(bars) + 36
    title = "Sagas a second, with three database steps each"
    machine = report.machine
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        f'width="{_WIDTH}" height="{height}" role="img">',
        f"<title>{title}</title><style>{_STYLE}</style>",
        f'<rect class="page" width="{_WIDTH}" height="{height}" rx="8"/>',
        f'<text x="20" y="34" font-size="17" font-weight="600">{title}</text>',
    ]
    for row, (rate, label, name) in enumerate(bars):
        y, length = _TOP + _ROW * row, round(_LONGEST * rate / bars[0][0], 1)
        kind = "engine" if CONTENDERS[name].setup.family == "engine" else "peer"
        parts += [
            f'<text x="{_LEFT - 10}" y="{y + 9}" text-anchor="end">{label}</text>',
            f'<rect class="{kind}" x="{_LEFT}" y="{y - 6}" width="{length}" height="20" rx="2"/>',
            f'<text x="{_LEFT + length + 8:.1f}" y="{y + 9}">{rate:,.0f}</text>',
        ]
    note = (
        f"Medians, starts included. Runs: {report.sizes['repeats']}. Cores: {machine['cores']}, "
        f"shared with Postgres {machine['postgres']} (fsync on)."
    )
    parts += [f'<text class="note" x="20" y="{height - 16}">{escape(note)}</text>', "</svg>\n"]
    return "\n".join(parts)


def _bars(report: Report) -> list[tuple[float, str, str]]:
    rates = {name: s.figures[RATE] for name, s in report.systems.items() if name in CHARTED}
    labels = {name: label for name, label in _LABELS.items() if name in rates}
    for family, label in _AT_THEIR_BEST.items():
        if members := [name for name in rates if CONTENDERS[name].setup.family == family]:
            labels.setdefault(max(members, key=rates.__getitem__), label)
    return sorted(((rates[name], label, name) for name, label in labels.items()), reverse=True)
