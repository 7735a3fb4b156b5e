"""Telling from its values that a column says how to reach or find a person."""

import re
from collections.abc import Collection

_LONGEST = 200
_MANY = 10  # So many distinct values it takes to trust a form that codes may have by chance.

# These two suit polars as well as `re`, and may be searched for inside a text.
EMAIL = r"[^\s@<]+@[^\s@]+\.[A-Za-z]{2,}"
PHONE = r"\+[1-9](?:[ ()./-]{0,2}\d){7,14}|\(\d{2,5}\)(?:[ .-]?\d){6,9}|(?:(?:00)?1[ .-])?\d{3}[.-]\d{3}[.-]\d{4}"

_CERTAIN = re.compile(
    rf"(?:[^<]*<|mailto:)?{EMAIL}>?(?:[,;] ?{EMAIL})*"
    rf"|(?!.\d+\.\d+$)(?:tel: ?)?(?:{PHONE})(?: ?(?:x|ext\.?) ?\d+)?",  # +12345.6789 is a number.
    re.IGNORECASE,
)
_STREETS = "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|drive|dr|way|court|ct|place|pl|terrace|close|square"
_LIKELY = re.compile(
    r"0[1-9](?:[ ./-]?\d){8,9}|0[1-9]\d{1,3}[ /-]\d{5,8}"  # A phone number with its trunk prefix.
    r"|(?:[2-9]\d\d ?[2-9]\d\d ?|\d{3} \d{3} |[2-9]\d\d-)\d{4}|\d{4,5} \d{4,6}"
    r"|\d{3}-\d\d-\d{4}|\d{4}(?:[ -]\d{4}){3}|[a-z]{2}\d\d(?: ?[a-z0-9]{4})(?: ?\d{4}){2,6}(?: ?\d{1,3})?"
    r"|\d{1,3}(?:\.\d{1,3}){3}"  # Above are social security, card and account numbers, and here an IP address.
    rf"|\d+[a-z]?,? (?:[\w.'-]+ ){{1,4}}(?:{_STREETS})\b[^&]*"
    r"|(?:\d+,? )?(?:rue|via|calle|rua|avenida) .*|\D+(?:straße|strasse|str\.|weg|gasse|straat|gatan) \d.*",
    re.IGNORECASE,
)


def are_contacts(cells: Collection[str]) -> bool:
    """Whether distinct texts are e-mail or street addresses, phone numbers and the like."""
    short = [cell for cell in cells if len(cell) <= _LONGEST]
    n_certain = sum(_CERTAIN.fullmatch(cell) is not None for cell in short)
    if 4 * n_certain > len(cells):
        return True
    return len(cells) >= _MANY and n_certain + sum(_LIKELY.fullmatch(cell) is not None for cell in short) >= (
        0.95 * len(cells)
    )
