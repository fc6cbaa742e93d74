"""Items that a collation treats as one, such as 'Gin' and 'GIN'. A file keeps the spellings, but no collation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import ident
from ppum_sql.store.columns import Column, listed
from ppum_sql.store.layout import Layout


def other_spellings(db: Backend, layout: Layout, texts: Sequence[str]) -> dict[str, str]:
    """Each spelling in the table that is not one of `texts` but equals one, with that text."""
    if not layout.item.is_loose_text:
        return {}
    known = layout.item.cast(db, ident("known", "text"))
    return db.mapping(
        db.sql("source.spellings", rows=layout.rows(db), texts=db.stage(text=texts), known=known)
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
