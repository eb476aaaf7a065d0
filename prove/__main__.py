"""./run prove"""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial
from multiprocessing import Pool

from prove.adapter.flows import search_flows
from prove.layers import FULL, QUICK
from prove.search import Finding, Result, search
from prove.walk import walk


def arguments() -> Namespace:
    parser = ArgumentParser(prog="./run prove", description="Search every state of small sagas.")
    add = parser.add_argument
    add("--quick", action="store_true", help="the smaller layers that the tests search")
    add("--list", action="store_true", help="name the layers, and search nothing")
    add("--layer", type=int, action="append", help="only the layer with this number; 0 for none")
    add("--plan", default="", metavar="TEXT", help="only the plans whose description has this")
    add("--every", type=int, default=1, metavar="N", help="only every Nth plan of each layer")
    add("--walks", type=int, default=5000, help="how many random walks (default: %(default)s)")
    add("--seed", type=int, default=0, help="that of the first walk")
    add("--keep-going", action="store_true", help="show one violation of each rule")
    add("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    options = parser.parse_args()
    count = len(QUICK if options.quick else FULL)
    if options.every < 1 or options.jobs < 1:
        parser.error("--every and --jobs are whole numbers from 1.")
    if any(not 0 <= number <= count for number in options.layer or ()):
        parser.error(f"the layers are numbered from 1 to {count}; see --list.")
    return options


class Report:
    def __init__(self, *, keep_going: bool) -> None:
        self.keep_going, self.began = keep_going, time.monotonic()
        self.findings: dict[str, Finding] = {}
        self.states = 0

    def take(self, title: str, results: Iterable[Result]) -> None:
        began, plans, states, broken = time.monotonic(), 0, 0, 0
        for result in results:
            plans, states = plans + 1, states + result.states
            broken += bool(result.findings)
            for rule, finding in result.findings.items():
                if self.findings.setdefault(rule, finding) is finding:
                    seconds = time.monotonic() - self.began
                    print(f"\nAt {seconds:.1f} s, in state {finding.states:,}: {finding}\n")
                    if not self.keep_going:
                        sys.exit(1)
        self.states += states
        seconds = time.monotonic() - began
        print(
            f"{title:<72} {plans:>6,} plans {states:>11,} states {seconds:>6.1f} s"
            + f", {broken:,} broken" * bool(broken),
            flush=True,
        )


def main() -> int:
    options = arguments()
    report = Report(keep_going=options.keep_going)
    with Pool(options.jobs) as pool:
        for number, layer in enumerate(QUICK if options.quick else FULL, 1):
            title = f"{number:2}. {layer.name}: {layer.scope}"
            if options.list:
                print(f"{title:<72} {len(layer.plans()):>6,} plans")
            elif number in (options.layer or [number]):
                specs = [s for s in layer.plans() if options.plan in str(s)][:: options.every]
                report.take(title, pool.imap(partial(search, scope=layer.scope), specs))
        if options.list:
            return 0
        if options.walks:
            seeds = range(options.seed, options.seed + options.walks)
            report.take("    random walks: up to 8 steps and 10 faults", pool.imap(walk, seeds, 20))
    print(f"{report.states + search_flows():,} states, with those of flows.")
    print(
        f"{len(report.findings)} rules were broken." if report.findings else "No rule was broken."
    )
    return bool(report.findings)


if __name__ == "__main__":
    sys.exit(main())
