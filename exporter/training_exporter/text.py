"""Makes other people's text safe to export."""

import re

_SECRET_KEY = re.compile(r"(^|[^a-z])(token|secret|password|passwd|api_?key)($|[^a-z])", re.I)


def is_secret_key(name: str) -> bool:
    """Whether a hyperparameter or variable of this name may hold a credential."""
    return bool(_SECRET_KEY.search(name))


def mask_secrets(text: str) -> str:
    """Replaces anything that looks like a credential with ***."""
    return re.sub(r"(?i)((?:token|secret|password|api_?key)\s*[=:]\s*)\S+", r"\1***", text)


def shorten(text: str, limit: int) -> str:
    """Cuts to at most `limit` bytes of UTF-8, on a character boundary, ending in an ellipsis."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - 3].decode(errors="ignore") + "…"
