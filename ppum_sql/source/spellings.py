"""Spellings that a collation or a recipient takes for one, such as 'Gin' and 'GIN'. A file keeps no collation."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import fill, ident, joined
from ppum_sql.errors import PpumError, some
from ppum_sql.model.arrays import Int64s, PatternSet, owners
from ppum_sql.model.findings import Findings
from ppum_sql.source.columns import Column, Family, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import measured

_PADDING = " \t\r\n\xa0"
_UNSEEN_SHARE = 1 / 3


def other_spellings(db: Backend, layout: Layout, texts: Iterable[str]) -> dict[str, str]:
    """Each spelling in the table that is not one of `texts` but equals one, with that text."""
    if not layout.item.is_loose_text:
        return {}
    known = layout.item.cast(db, ident("known", "text"))
    return db.mapping(
        db.sql("source.spellings", rows=layout.rows(db), texts=db.stage(text=sorted(set(texts))), known=known)
    )


def respelled(db: Backend, layout: Layout, spellings: Mapping[str, str]) -> Layout:
    """The same rows with one spelling of each item, compared by bytes."""
    if not spellings:
        return layout
    query = db.sql(
        "source.respelled",
        columns=listed((column for column in layout.columns if column != layout.item), "r"),
        rows=layout.rows(db),
        spellings=db.stage(spelling=list(spellings), text=list(spellings.values())),
    )
    return replace(layout, item=Column(layout.item.name, "text", "varchar", alias="item"), substitute=query)


def folded(text: str) -> str:
    """Text without padding, letter case, or the zeros that are lost when it is read as a number."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return number[1] if (number := re.fullmatch(r"0*(\d+)(\.0*)?", text)) else text


def _trimmed(text: str) -> str:
    return text.strip(_PADDING)


def _priced_apart(items: Items, code: int, other: int) -> bool:
    """Whether the profits table says that codes such as 007 and 7 are two products."""
    own = items.listed[other] not in (items.listed[code], items.layout.default_profit)
    return own and _trimmed(items.texts[code]) != _trimmed(items.texts[other])


def _tidy_keys(db: Backend, layout: Layout, fold: bool) -> Layout:
    values = {column: column.of("r") for column in layout.columns}
    for key in filter(lambda key: key.is_free_text, layout.keys):
        text = db.sql("source.trimmed", column=key.of("r"), padding=_PADDING)
        values[key] = fill("lower({text}) AS {key}" if fold else "{text} AS {key}", text=text, key=key.of())
    query = db.sql("source.retyped", columns=joined(values.values()), rows=layout.rows(db))
    return replace(layout, substitute=query)


def tidied_utility(db: Backend, items: Items, secrets: PatternSet, fold: bool) -> Int64s:
    """The secrets' utilities once a recipient has trimmed, or also folded, the items and basket keys."""
    layout, named = items.layout, set(secrets.items.tolist())
    tidy = folded if fold else _trimmed
    groups: dict[str, list[int]] = {tidy(items.texts[code]): [] for code in named}
    for code in np.flatnonzero(items.rows).tolist() if layout.item.family is Family.TEXT else ():
        groups.get(tidy(items.texts[code]), []).append(code)
    chosen = np.arange(len(items.texts), dtype=np.int32)
    for code in sorted(named, reverse=True):  # a secret's own spelling, if it is sold, stands for the rest
        if group := [
            other for other in groups[tidy(items.texts[code])] if not _priced_apart(items, code, other)
        ]:
            chosen[[code, *group]] = min(group, key=lambda member: member not in named)
    merged = np.flatnonzero(chosen != np.arange(len(chosen))).tolist()
    changes = {items.texts[code]: items.texts[chosen[code]] for code in merged}
    if not named or not (changes or any(key.is_free_text for key in layout.keys)):
        return secrets.utility
    if changes:
        changes |= {s: changes.get(t, t) for s, t in other_spellings(db, layout, items.texts).items()}
    layout = respelled(db, _tidy_keys(db, layout, fold), changes)
    tidied = secrets._replace(items=chosen[secrets.items])
    utility = measured(db, replace(items, layout=layout), layout, tidied).utility
    # A secret that names two spellings of one item tells them apart.
    owner = owners(secrets.offsets)
    before, after = (np.unique([owner, p.items], axis=1)[0] for p in (secrets, tidied))
    return np.where(np.bincount(before) == np.bincount(after), utility, secrets.utility)


def check_spellings(db: Backend, items: Items, secrets: PatternSet, least: int, findings: Findings) -> None:
    """Refuse measured secrets that reach `least` with what other spellings add, which no edit would touch.

    Padding never tells products apart, but letter case may. So that is only a warning, unless it keeps
    so much of a secret from view that the run would edit nothing for it.
    """
    whole = tidied_utility(db, items, secrets, fold=True)
    split = (whole > secrets.utility) & (whole >= least)
    if not split.any():
        return
    trimmed = tidied_utility(db, items, secrets, fold=False)
    exposed = (trimmed > secrets.utility) & (trimmed >= least)
    exposed |= split & (secrets.utility < least) & (whole - secrets.utility >= _UNSEEN_SHARE * whole)
    shown = secrets.take(exposed if exposed.any() else split)
    message = (
        "Sensitive patterns also occur under items or basket keys that differ only in padding, letter case or"
        f" leading zeros, where they would not be hidden: {some(items.describe(shown), 3)}."
    )
    remedy = "Give each one spelling, for example in a view that uses trim() and upper()."
    if exposed.any():
        raise PpumError(message, remedy, "split_spellings", shown.size)
    findings.add("warning", "similar_spellings", message, remedy, shown.size)
