"""Columns that hold codes, and the codes that another program has damaged by taking them for numbers."""

from __future__ import annotations

import re

_KEY_WORDS = {"item", "tid", "sid", "id", "code", "sku", "no", "nr", "key", "product", "zip"}
_KEY_WORDS |= {"ean", "upc", "gtin", "isbn", "plu", "imei"}

# A spreadsheet saves a number of 12 digits or more as 5.01235E+12, in any column.
SHORTENED = r"[1-9]([.,]\d{1,9})?[eE]\+(1[1-9]|2\d)"
# In a key, also what a narrow column shows, and a float too large to tell neighbouring integers apart.
ROUNDED = (
    SHORTENED + r"|[1-9][.,]\d{1,4}E\+(0[6-9]|10)|[1-9][.,]\d+[eE]\+(1[6-9]|[2-9]\d)|(9[0-9]{15}|\d{17,})\.0"
)
EXPONENT = r"\d([.,]\d+)?[eE]\+\d+"
ZEROED = r"[1-9]\d{14}0+"  # a spreadsheet keeps 15 digits

DAMAGE = (
    "a code that was saved as a rounded number, as a spreadsheet does, so different codes have become one"
)
REPAIR = "Export the file again with that column as text"


def is_key(name: str) -> bool:
    """Whether the name says that the values are codes, where 1.10 is not 1.1."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    words = [word.lower() for word in words] or [""]
    return "per" not in words and (words[-1] in _KEY_WORDS or words[-1].endswith(("code", "number")))
