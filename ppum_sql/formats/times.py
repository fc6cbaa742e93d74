"""The ways in which files spell dates and times."""

import re

_ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?)?"
ISO = {
    r"\d{4}-\d\d-\d\d": "DATE",
    _ISO_TIME: "TIMESTAMP",
    _ISO_TIME + r"(Z|[-+]\d\d(:?\d\d)?)": "TIMESTAMPTZ",
    r"\d\d?:\d\d:\d\d(\.\d{1,6}0*)?": "TIME",
}
DATE_LIKE = (
    r"(\d{1,4}[-/. ](\d\d?|\pL{3,9})[-/. ]|\pL{3,9} \d\d?,? )\d{1,4}((,? |[T:])\d\d?:.*)?"
    r"|\[?([A-Za-z]{3,9},? +){0,2}\d[-/.,: \dA-Za-z]*:\d\d:\d\d.*\d{4}.*"
    r"|\[?([A-Za-z]{3,9},? +){0,2}\d{1,4}\D.*\d:\d\d\b.*"
    r"|\d{8}T\d{6}.*"
)

# Abbreviations with one meaning. BST, CST and IST each name several zones.
_ZONES = {
    "Z|UTC?|GMT|WET": "+00",
    "CET|WEST": "+01",
    "CEST|EET": "+02",
    "EEST|MSK": "+03",
    "JST|KST": "+09",
    "AEST": "+10",
    "AEDT": "+11",
    "EDT": "-04",
    "EST": "-05",
    "MDT": "-06",
    "MST|PDT": "-07",
    "PST": "-08",
}
_CLOCK = r"(\d:\d\d(?:[.,]\d+)?(?: [AP]M)?)"

# Applied in turn, these leave a date, a space, a time, and for a zone a space and its offset.
REWRITES = [
    (r"^\[(.*)\]$", r"\1"),  # web logs
    (r"^(?i:mon|tue|wed|thu|fri|sat|sun)\pL*,? +", ""),
    (r"^(\pL{3}) +(\d\d?) (\d\d:\d\d:\d\d.*) (\d{4})$", r"\2 \1 \4 \3"),  # C's asctime, and `date`
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"(\d{4}):(\d\d:\d\d)", r"\1 \2"),
    (r"(\d)(?:T|, )(\d\d?:\d\d)", r"\1 \2"),
    (_CLOCK + r" ?(?:UTC|GMT)?([-+]\d\d):?(\d\d)?(?: [A-Z]{3,5}| \(.*\)|\[.*\])?$", r"\1 \2\3"),
    *((rf"{_CLOCK} ?(?:{zones})$", rf"\1 {offset}") for zones, offset in _ZONES.items()),
    (r"(:\d\d)(?:,(\d{1,6})0*|\.(\d{6})0+)\b", r"\1.\2\3"),
]
HAS_OFFSET = r".*:.* [-+]\d+"

_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
# For the values that match a pattern: the orders of day, month and year that they may be in.
DATES = {
    r"\d{4}\D.*": [["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"]],
    r"\d\d?\D\d\d?\D\d{4}\b.*": [["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"], ["%m/%d/%Y", "%m-%d-%Y"]],
    r".*\b\d{4}\b.*": [
        ["%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"]
    ],
}


def has_clock(format: str) -> bool:
    return bool(re.search("%-?[HIMScXT]", format))


def with_times(dates: list[str], zoned: bool) -> list[str]:
    """The formats of these dates with each kind of time after them, unless they have their own."""
    times = [f"{time} %z" for time in _TIMES if time] if zoned else _TIMES
    return [date + time for date in dates for time in ([""] if has_clock(date) else times)]
