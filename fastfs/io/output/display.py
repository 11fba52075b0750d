"""Names and numbers as a person reads them."""

import re

# Control characters, line separators, direction overrides, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Text with the characters that would act on a display spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def short_number(value: float) -> str:
    """A number to about four digits."""
    if value != value:
        return "NaN"
    if 0 < abs(value) < 1e-3 or abs(value) >= 1e9:
        return f"{value:.1e}"
    return f"{value:,.0f}" if value.is_integer() or abs(value) >= 1000 else f"{value:#.4g}"
