"""The ways in which a secret may stand in a text."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST_BASE64 = 8


def spellings_of(value: str) -> list[str]:
    """The store refers to these by position, so add only at the end."""
    raw = value.encode(errors="surrogatepass")
    whole = quote(raw, safe="")
    return [
        *(value, quote(raw), whole, quote_plus(raw), repr(value)[1:-1]),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        re.sub("%..", lambda escape: escape[0].lower(), whole),
        # As HTTP clients write a URL that was given to them unescaped.
        quote(raw, safe="!$%&'()*+,/:;=?@[]"),
    ]


def in_base64(value: str) -> Iterator[str]:
    """How bytes are shown, and Basic credentials sent. It depends on how many bytes precede."""
    raw = value.encode(errors="surrogatepass")
    for skipped in range(3):
        groups = raw[skipped : skipped + (len(raw) - skipped) // 3 * 3]
        if len(text := b64encode(groups).decode()) >= _SHORTEST_BASE64:
            yield text
