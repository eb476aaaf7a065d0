"""Where the gateway's webhooks arrive."""

import logging

import stripe
from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from payment import events, webhooks

# A dispute's evidence alone can be 150,000 characters.
MAX_BODY_BYTES = 1024 * 1024

logger = logging.getLogger("payment")


@csrf_exempt
@require_POST
def webhook(request: HttpRequest) -> JsonResponse:
    secret = getattr(settings, "STRIPE_WEBHOOK_SECRET", "")
    if not secret.strip():
        logger.error("A webhook was refused, because STRIPE_WEBHOOK_SECRET is not set.")
        return _refuse(503, "Webhooks are not set up.")
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return _refuse(413, f"The body is larger than {MAX_BODY_BYTES} bytes.")
    try:
        # Unless it is given a tolerance, this accepts a signature of any age.
        stripe.WebhookSignature.verify_header(
            body, request.headers.get("Stripe-Signature"), secret, stripe.Webhook.DEFAULT_TOLERANCE
        )
    except (stripe.SignatureVerificationError, UnicodeError, TypeError):
        # TypeError is for a header that is not ASCII. The library's message can quote the secret.
        return _refuse(400, "The Stripe-Signature header is missing, wrong or too old.")
    try:
        new = webhooks.receive(events.read(events.Event, body))
    except events.Malformed as error:
        logger.error("A signed webhook could not be read. %s", error)
        return _refuse(400, str(error))
    return JsonResponse({"duplicate": not new})


def _refuse(status: int, message: str) -> JsonResponse:
    return JsonResponse({"error": message}, status=status)
