"""No column that the recipient sees may mark an edit. It is derived, or its lines go whole, or it is refused."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.arrays import Floats
from ppum_sql.model.findings import Findings
from ppum_sql.release.marks import signs
from ppum_sql.release.marks.sample import Sample, draw, may_be_amount
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column
from ppum_sql.source.items import Items
from ppum_sql.source.joined.join import LINES, Link
from ppum_sql.source.joined.links import header_by_foreign_key
from ppum_sql.source.layout import Layout

_GIVES_AWAY = "so it would give the edits away"


def _is_total(sample: Sample, values: Floats, totals: Sequence[Floats]) -> bool:
    return signs.follows_basket(values, totals) or signs.sums_prices(
        sample.basket, sample.item, sample.qty, values
    )


class _Guard:
    """Columns are known by their table's role and their name."""

    def __init__(self, db: Backend, items: Items, in_place: bool, findings: Findings) -> None:
        self.db, self.items, self.in_place, self.findings = db, items, in_place, findings
        self.layout = layout = items.layout
        tables = [
            (LINES, layout.keep, layout.formulas),
            *((k.role, k.keep, k.formulas) for k in layout.links),
        ]
        self.kept = {(role, column.name) for role, keep, _ in tables for column in keep}
        self.read = {column for _, _, formulas in tables for formula in formulas for column in formula.reads}
        self.derived = {(role, formula.column.name) for role, _, formulas in tables for formula in formulas}
        self.derived |= {(LINES, layout.line_number.name)} if layout.line_number else set()
        self.kept |= {(LINES, column.name) for column in layout.scale}
        self.refused: list[Column] = []
        roles = {column.name for column in (*layout.purchase_key, *layout.lowered[:1])}
        self.own = [c for c in layout.table_columns if c.name not in roles and may_be_amount(c)]
        self.own += [layout.profit] if layout.profit and layout.profit.formula else []

    def is_seen(self, role: str, column: Column) -> bool:
        """Whether it is released as it is, or shows through a formula."""
        return (role, column.name) in (self.kept | self.read) - self.derived

    def stays(self, role: str, column: Column) -> bool:
        """Whether it stands unchanged beside edits in place."""
        return self.in_place and not column.generated and (role, column.name) not in self.derived

    def _is_profit(self, column: Column) -> bool:
        return self.layout.profit is not None and column.name == self.layout.profit.name

    def _factors(self, sample: Sample, column: Column | None = None) -> list[Floats]:
        others = (
            values
            for (role, name), values in sample.numbers.items()
            if role != "baskets" and (role, name) != (LINES, column and column.name)
        )
        return [values for values in (sample.profit, *others) if np.nan_to_num(values).any()]

    def _totals(self, sample: Sample, column: Column | None = None) -> list[Floats]:
        return signs.basket_totals(sample.basket, sample.qty, self._factors(sample, column))

    def _prices(self) -> list[tuple[Link, Sequence[Column]]]:
        return [(k, _readable(self.db, k, numbers_only=True)) for k in self.layout.links if k.role == "items"]

    def _remedy(self, column: Column, role: str, example: str) -> str:
        argument, kept = "" if role == LINES else f"{role}.", (role, column.name) in self.kept
        remedy = f"Give it a formula in {option(f'{argument}derive')}{example}"
        return (
            f"{remedy}, or drop it from {option(f'{argument}keep')}."
            if kept and not self.in_place
            else f"{remedy}."
        )

    def quantities(self) -> bool:
        """Refuse what follows the quantity, and tell whether lowering one would leave a `scale` column odd."""
        layout, scaled = self.layout, {column.name for column in self.layout.scale}
        suspects = [
            c for c in self.own if self.is_seen(LINES, c) or self.stays(LINES, c) or self._is_profit(c)
        ]
        if not (
            layout.weight
            and suspects
            and (sample := draw(self.db, self.items, self.own, self._prices(), False))
        ):
            return False
        whole, priced = (
            False,
            any(c.is_number for c in (*layout.keep, *(c for k in layout.links for c in k.keep))),
        )
        for column in suspects:
            arrays = (
                sample.item,
                sample.qty,
                sample.numbers[LINES, column.name],
                self._factors(sample, column),
            )
            if column.name in scaled:
                if not signs.is_proportional(*arrays, priced):
                    message = f"{column.name!r} is not always the quantity times a price, so no quantity is lowered."
                    remedy = f"Lines are deleted whole. A formula in {option('derive')} lifts that."
                    self.findings.add("note", "whole_lines", message, remedy)
                    whole = True
            elif signs.follows_quantity(*arrays, self._is_profit(column)):
                remedy = self._remedy(column, LINES, f" or add it to {option('scale')}" * column.is_number)
                if self._is_profit(column):
                    remedy = f"{option('profit')} is the profit of one unit. Give a whole line's in {option('value')}."
                message = f"The column {column.name!r} follows the quantity, {_GIVES_AWAY}."
                self.findings.add("error", "leaking_column", message, remedy)
                self.refused.append(column)
        return whole

    def _report(self, role: str, column: Column, message: str, remedy: str, refuses: bool = True) -> None:
        """What an export would hold is refused. In place, the rest marks only the database itself."""
        if self.is_seen(role, column):
            message += f", {_GIVES_AWAY}."
            if refuses:
                self.findings.add("error", "leaking_column", message, remedy)
            else:
                self.findings.add("warning", "marking_column", message, remedy)
        else:
            remedy += " Or hand over only an export, which leaves it out."
            self.findings.add(
                "warning", "marking_column", f"{message}, so it marks the edits in the database.", remedy
            )

    def _total(self, role: str, column: Column, values: Floats, sample: Sample) -> None:
        message = f"The column {column.name!r} follows its basket's lines"
        remedy = self._remedy(column, role, ", such as sum(line_total)")
        totals = self._totals(sample, column if role == LINES else None)
        if _is_total(sample, values, totals):
            self._report(role, column, message, remedy)
        elif self.is_seen(role, column) and signs.steps_with_basket(values, totals):
            self.findings.add(
                "warning", "marking_column", f"{message} in steps, so it may mark some edits.", remedy
            )

    def baskets(self, covered: bool) -> None:
        """Refuse totals, counts and line numbers, and warn of those in a header that stays behind.

        Without cover, a serial number of all the table's lines may stay.
        """
        db, layout = self.db, self.layout
        given = next((link for link in layout.links if link.role == "baskets"), None)
        header = given or header_by_foreign_key(db, layout.join, layout.keys)
        suspects = [
            c
            for c in self.own
            if (self.is_seen(LINES, c) or self.stays(LINES, c))
            and not self._is_profit(c)
            and c not in self.refused
        ]
        heads = _readable(db, header) if header else []
        if given:
            heads = [c for c in heads if self.is_seen("baskets", c) or self.stays("baskets", c)]
        if not (suspects or heads):
            return
        sample = draw(
            db,
            self.items,
            self.own,
            [*self._prices(), *([(header, heads)] if header and heads else [])],
            True,
        )
        if sample is None:
            return
        for column in suspects:
            values = sample.numbers[LINES, column.name]
            if signs.counts_lines(sample.basket, sample.item, values):
                remedy = f"Name it in {option('line_number')}" + f", or drop it from {option('keep')}" * (
                    (LINES, column.name) in self.kept
                )
                message, restarts = (
                    f"The column {column.name!r} numbers its basket's lines",
                    len(np.unique(values)) < len(values),
                )
                self._report(LINES, column, message, f"{remedy}.", covered or restarts)
            elif (shared := signs.by_basket(sample.basket, values)) is not None:
                self._total(LINES, column, shared, sample)
        for column in heads:
            shared = signs.one_each(sample.basket, sample.numbers["baskets", column.name])
            if given:
                self._total("baskets", column, shared, sample)
            elif header and _is_total(sample, shared, self._totals(sample)):
                self.findings.add(
                    "warning",
                    "header_total",
                    f"The column {column.name!r} of {str(header.table)!r} follows its basket's lines."
                    " Sending that table separately gives the edits away.",
                    f"Release it with {option('baskets')}, and derive the column in {option('baskets.derive')}.",
                )


def _readable(db: Backend, link: Link, numbers_only: bool = False) -> list[Column]:
    """The columns that may hold amounts, as far as this role may read them."""

    def may_read(columns: Sequence[Column]) -> bool:
        rows = link.rows(db, [*link.keys, *(c.called(f"n{n}") for n, c in enumerate(columns))])
        with suppress(PpumError):
            db.try_query(db.sql("source.first_rows", rows=rows, limit=trusted(0)))
            return True
        return False

    keys = {key.name for key in link.keys}
    columns = [
        c
        for c in link.table_columns
        if c.name not in keys and (c.is_number if numbers_only else may_be_amount(c))
    ]
    return columns if may_read(columns) else [column for column in columns if may_read([column])]


def _resists_updates(db: Backend, layout: Layout) -> bool:
    """Whether lowering a line in place could change its unit's profit, or break a constraint until it is derived."""
    derived = {formula.column.name for formula in layout.formulas if not formula.column.generated}
    lowered = {column.name for column in layout.lowered}
    if (
        layout.profit
        and layout.profit.formula
        and any((LINES, name) in layout.reach for name in derived | lowered)
    ):
        return True
    checks = db.all(catalog.about(db, "catalog.checks", layout.table)) if derived else []
    return any(derived & {*names} and lowered & {*names} for (names,) in checks)


def guard(db: Backend, items: Items, in_place: bool, covered: bool, findings: Findings) -> bool:
    """Add the findings, and tell whether lines must go whole: be deleted or stay, but never be lowered."""
    if not items.rows.any():
        return False
    checks = _Guard(db, items, in_place, findings)
    whole = checks.quantities()
    checks.baskets(covered)
    return whole or (in_place and _resists_updates(db, items.layout))
