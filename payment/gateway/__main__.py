"""`python -m payment.gateway --port N`"""

import argparse
import os
from contextlib import suppress
from typing import cast, get_args

from pydantic import ValidationError

from payment.gateway.faults import Faults, Kind
from payment.gateway.server import Server
from payment.gateway.service import Service
from payment.gateway.webhooks import Endpoint

KINDS = get_args(Kind)


def rate(text: str) -> tuple[Kind, float]:
    kind, _, share = text.partition("=")
    if kind in KINDS:
        with suppress(ValueError):
            if 0 <= float(share) <= 1:
                return cast(Kind, kind), float(share)
    raise argparse.ArgumentTypeError(
        f"expected KIND=RATE with a rate from 0 to 1, not {text!r}. Kinds: {', '.join(KINDS)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m payment.gateway", description="A local stand-in for Stripe."
    )
    parser.add_argument("--port", type=int, required=True, help="on 127.0.0.1; 0 takes a free one")
    parser.add_argument(
        "--fault",
        type=rate,
        action="append",
        default=[],
        metavar="KIND=RATE",
        help=f"strike this share of writes; repeatable. Kinds: {', '.join(KINDS)}",
    )
    parser.add_argument("--seed", type=int, default=0, help="decides which writes are struck")
    parser.add_argument(
        "--seconds", type=float, default=1, help="the length of a delay or an outage (default 1)"
    )
    parser.add_argument(
        "--webhook-url",
        metavar="URL",
        help="send events to http://127.0.0.1:PORT/PATH, signed with STRIPE_WEBHOOK_SECRET",
    )
    options = parser.parse_args()
    if not 0 <= options.seconds <= 3600:
        parser.error("--seconds must be from 0 to 3600")
    endpoint = None
    if options.webhook_url is not None:
        if not (secret := os.environ.get("STRIPE_WEBHOOK_SECRET")):
            parser.error("--webhook-url needs STRIPE_WEBHOOK_SECRET in the environment")
        try:
            endpoint = Endpoint(url=options.webhook_url, secret=secret)
        except ValidationError:
            parser.error("--webhook-url must be http://127.0.0.1:PORT/PATH")

    faults = Faults(dict(options.fault), seed=options.seed, seconds=options.seconds)
    try:
        server = Server(options.port, Service(faults, endpoint))
    except (OSError, OverflowError) as error:
        parser.exit(1, f"Cannot listen on 127.0.0.1:{options.port}: {error}\n")
    with server, suppress(KeyboardInterrupt):
        print(f"Listening on {server.url}", flush=True)
        server.run()


if __name__ == "__main__":
    main()
