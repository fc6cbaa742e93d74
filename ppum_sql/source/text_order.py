"""Whether text, sorted by its bytes, is in the order in which a person would read it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any

Reading = Callable[[str], Any]
"""What a text means, as a key that can be ordered; None if it does not mean that."""

_PROBES = 100
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?")
_DIGITS = re.compile(r"(?:(?<!\w)-)?\d{1,39}")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[./-](\d\d?)\b")
_IDENTIFIER = re.compile(r"[^\W_]+|[\da-fA-F-]+")  # at one width, its letters are digits too
_MONDAY = datetime(2024, 1, 1)  # completes a time that names only a weekday, a month or an hour


def _number(text: str) -> Decimal | None:
    plain = re.sub(r",(?=\d{3}\b)", "", text.strip()).replace(",", ".")
    return Decimal(plain) if _NUMBER.fullmatch(plain) else None


def _offset(name: str | None, seconds: int | None) -> int:
    """A zone's abbreviation is ambiguous, but it does say whether the clocks are an hour ahead for summer."""
    return seconds or 3600 * bool(re.fullmatch(r"\w+DT|\wEST|BST", name or ""))


def _time(text: str, day_first: bool) -> tuple[datetime, str] | None:
    """The moment, and the digits of its fraction that are finer than `datetime` holds."""
    from dateutil import parser

    with suppress(ValueError, ArithmeticError):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            spaced = re.sub(r"(?<=/\d{4}):", " ", text.strip("[]"))  # as web servers log it
            moment = parser.parse(spaced, default=_MONDAY, dayfirst=day_first, tzinfos=_offset)
        finer = re.search(r"[.,]\d{6}(\d+)", text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC), finer[1] if finer else ""
    return None


def _padded(text: str) -> str:
    """The text with its numbers at one width, so that step9 precedes step10."""
    return _DIGITS.sub(lambda number: str(2 * 10**39 + int(number[0])), text)


def _readings(texts: Sequence[str]) -> Iterator[Reading]:
    """The first kind of meaning that most texts have. A date such as 01/02/2024 may have two."""
    probes = texts[:: len(texts) // _PROBES + 1]

    def fits(reading: Reading) -> bool:
        return 2 * sum(reading(text) is not None for text in probes) > len(probes)

    if fits(_number):
        yield _number
    elif fits(partial(_time, day_first=False)):
        dates = [found for text in texts if (found := _DAY_AND_MONTH.match(text))]
        day_first = bool(dates) and all(int(date[2]) <= 12 for date in dates)
        if day_first:
            yield partial(_time, day_first=True)
        if not day_first or all(int(date[1]) <= 12 for date in dates):
            yield partial(_time, day_first=False)


def _in_order(texts: Sequence[str], reading: Reading) -> Iterator[tuple[str, str, bool]]:
    """Each text that has this meaning with the next that has, and whether it is earlier."""
    meanings = ((text, key) for text in texts if (key := reading(text)) is not None)
    return ((first, second, earlier < later) for (first, earlier), (second, later) in pairwise(meanings))


def out_of_order(texts: Sequence[str]) -> tuple[str, str] | None:
    """Two of these distinct, sorted texts, of which the second does not mean something later than the first."""
    one_width = len(set(map(len, texts))) <= 1
    if one_width and re.fullmatch(r"[0-9a-fA-F]*", "".join(texts)):
        return None
    readings = list(_readings(texts))
    for reading in readings:
        for first, second, is_earlier in _in_order(texts, reading):
            if not is_earlier:
                return first, second
    if one_width and (readings or all(map(_IDENTIFIER.fullmatch, texts))):
        return None
    for first, second, is_earlier in _in_order(texts, _padded):
        if not is_earlier and not any(
            read(first) is not None and read(second) is not None for read in readings
        ):
            return first, second
    return None
