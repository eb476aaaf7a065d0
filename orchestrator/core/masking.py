"""Taking secrets out of text."""

import re
from collections.abc import Iterable

MASK = "********"
# A shorter secret is masked only where it stands alone, or "1" would wipe out every text.
_SHORT = 4


def masked(text: str, secrets: Iterable[str]) -> str:
    patterns = [
        re.escape(secret) if len(secret) >= _SHORT else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted((s for s in secrets if s in text), key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), MASK, text) if patterns else text
