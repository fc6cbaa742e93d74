"""From a `Source` to its layout, by the catalog, and back to what a run stores of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from ppum_sql.backends import Backend
from ppum_sql.backends.text import trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.source import AnySource, Related, SequenceSource, Source, TableName
from ppum_sql.model.threshold import exact
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column
from ppum_sql.source.joined.expressions import Expression, condition
from ppum_sql.source.joined.formulas import resolve_formulas
from ppum_sql.source.joined.join import LINES, Join
from ppum_sql.source.joined.links import join_of
from ppum_sql.source.joined.picker import Picker
from ppum_sql.source.layout import TRUE, Layout, Lookup


def table_name(source: AnySource) -> TableName:
    return source.transactions if isinstance(source, Source) else source.events


def with_table(source: AnySource, table: TableName) -> AnySource:
    return (
        replace(source, transactions=table) if isinstance(source, Source) else replace(source, events=table)
    )


def _labels(source: AnySource, holders: list[tuple[Picker | None, Column | None]]) -> Lookup | None:
    """From the first table that has the column, each given with its item column. The last is the lines'."""
    holder, key = next(((h, key) for h, key in holders if h and h.has(source.label)), holders[-1])
    label = holder.one(source.label, "label") if holder else None
    return Lookup(holder.table, key.called("item"), label) if holder and key and label else None


def _with_formulas(db: Backend, layout: Layout, source: AnySource, findings: Findings) -> Layout:
    own, links = resolve_formulas(db, layout.join, layout.keys, layout.keep, source, findings)
    number = catalog.find_column(layout.keep, source.line_number) if source.line_number else None
    if source.line_number and number in [None, *(formula.column for formula in own)]:
        cause = f"The column {source.line_number!r} is given two roles."
        raise PpumError(cause, f"{option('line_number')} takes a column that has no other.", "column_twice")
    every = (*own, *(formula for link in links for formula in link.formulas))
    reads = {name for formula in every for role, name in formula.reads if role == LINES}
    reads -= {column.name for column in layout.stored}
    inputs = tuple(c.called(f"i{n}") for n, c in enumerate(layout.table_columns) if c.name in reads)
    return replace(layout, links=links, formulas=own, line_number=number, inputs=inputs)


def _require_no_ambiguity(db: Backend, layout: Layout) -> None:
    try:
        if any(role != LINES for role, _ in layout.reach):
            db.try_query(db.sql("source.first_rows", rows=layout.rows(db), limit=trusted(0)))
    except PpumError as error:
        remedy = "Where two tables have a column of one name, write its table before it everywhere."
        raise PpumError(
            f"The expressions do not work together. {error.cause}", remedy, "bad_expression"
        ) from None


def _default_profit(source: AnySource, findings: Findings) -> Decimal | None:
    number = exact(source.default_profit)
    if number is None and source.default_profit is not None:
        findings.add(
            "error",
            "bad_argument",
            f"{option('default_profit')} is {source.default_profit!r}.",
            "Give a number.",
        )
    return number


def _require_one_role_each(roles: Sequence[Column], findings: Findings) -> None:
    taken = [column.name for column in roles]
    for name in sorted({name for name in taken if taken.count(name) > 1}):
        remedy = f"Name each column once, and leave keys, quantity and profit out of {option('scale')}."
        findings.add("error", "column_twice", f"The column {name!r} is given two roles.", remedy)


def _prices(db: Backend, source: AnySource, priced: bool, findings: Findings) -> Picker | None:
    """The profits table, if it gives the profits or may give the labels."""
    is_named = source.profits not in (None, "profits")
    if source.value is not None:
        # A stored source names its value as its profit too.
        rivals = {
            "profit": source.profit not in ("profit", source.value),
            "profits": is_named and not source.label,
        }
        for rival in filter(rivals.get, rivals):
            cause = f"Both {option('value')} and {option(rival)} are given."
            raise PpumError(cause, "Give a whole line's worth, or one unit's profit.", "bad_argument")
    is_needed = (priced and source.value is None) or (source.label and is_named)
    if source.profits is None or not (
        is_needed or (source.label and catalog.find_relation(db, source.profits))
    ):
        return None
    hint = f"If each row has its own profit, pass {option('profits', None)}."
    hint += f" If it has the line's whole worth, name that in {option('value')}."
    return Picker(db, catalog.relation(db, source.profits, "profits table", hint), findings)


def resolve(db: Backend, source: AnySource, kind: Kind, findings: Findings) -> Layout | None:
    """The layout, or None once every reason why there is none is among the findings."""
    errors = len(findings.errors)
    main = prices = None
    with findings.catching():
        main = Picker(db, catalog.relation(db, table_name(source)), findings)
    priced = kind.measure is Measure.UTILITY
    is_valued = priced and source.value is not None
    with findings.catching():
        prices = _prices(db, source, priced, findings)
    if main is None:
        return None

    if isinstance(source, Source):
        keys, pos = main.several(source.tid, "tid", "k{}"), None
    else:
        keys, pos = main.several(source.sid, "sid", "k{}"), main.one(source.pos, "pos")
    item = main.one(source.item, "item")
    # Neither support nor values need quantities, so a table of baskets may then lack the default column.
    has_qty = source.qty is not None and (
        (priced and not is_valued) or source.shape is Shape.SEQUENCE or source.qty != "qty" or main.has("qty")
    )
    qty = main.one(source.qty, "qty", number=True) if has_qty else None
    default_profit = _default_profit(source, findings)
    join, computed = join_of(main, source, keys, item), Expression(TRUE)
    if len(findings.errors) > errors and (source.baskets or source.items):
        return None  # every expression would fail too, for want of a table
    profit = profits = labels = None
    needs_profit = default_profit is None and source.profit != ""  # a stored source has its profits apart
    prices_item = prices.one(source.profit_item or source.item, "profit_item", "item") if prices else None
    is_named = main.has(source.profit) or source.profit not in ("", "profit")
    if is_valued:
        if source.value or source.profit:
            profit, computed = main.amount(source.value, "value", join)
            profit = profit and profit.called("profit")
    elif priced and source.profits is None and (is_named or needs_profit):
        profit, computed = main.amount(source.profit, "profit", join)
    elif priced and prices:
        value, _ = prices.amount(source.profit, "profit", Join(prices.table, prices.columns))
        profits = Lookup(prices.table, prices_item, value) if value and prices_item else None
    if source.label is not None:
        of_items = [(Picker(db, k.table, findings), k.keys[0]) for k in join.links if k.role == "items"]
        labels = _labels(source, [(prices, prices_item), *of_items, (main, item)])
    scale = main.several(source.scale, "scale", "s{}", number=True)
    roles = [*keys, *filter(None, [pos, item, qty, profit])]
    kept = main.kept(source)
    keep = [column for column in kept if column.name not in [role.name for role in roles]]
    _require_one_role_each([*roles, *keep, *scale], findings)
    where = condition(db, join, source.where, "where", findings)
    editable = condition(db, join, source.editable, "editable", findings)
    if not keys and len(findings.errors) == errors:
        findings.add("error", "bad_argument", "The basket key names no column.", "Name at least one.")
    if item is None or len(findings.errors) > errors:
        return None
    layout = Layout(
        kind=kind,
        table=main.table,
        table_columns=main.columns,
        keys=tuple(keys),
        pos=pos,
        item=item,
        qty=qty,
        profit=profit,
        keep=tuple(keep),
        scale=tuple(scale),
        profits=profits,
        labels=labels,
        default_profit=default_profit,
        where=where.value,
        editable=editable.value,
        withholds_profit=profit is not None and profit.name not in [column.name for column in kept],
        is_valued=is_valued,
        links=join.links,
        reach=where.reads | editable.reads | computed.reads,
    )
    with findings.catching():
        _require_no_ambiguity(db, layout)
        layout = _with_formulas(db, layout, source, findings)
    return None if len(findings.errors) > errors else layout


def layout_of(db: Backend, source: AnySource, kind: Kind) -> Layout:
    """As `resolve`, raising what it finds."""
    findings = Findings()
    layout = resolve(db, source, kind, findings)
    findings.raise_errors()
    assert layout is not None
    return layout


def stored_layout(
    db: Backend, source: AnySource, table: Relation, kind: Kind, is_source: bool = False
) -> Layout:
    """The layout of a stored source over a table, which may have left its per-row profit behind.

    Nothing is computed anew. Only the source table itself still has `where`, and links for it to read.
    """
    if source.profit and catalog.find_column(catalog.columns_of(db, table), source.profit) is None:
        source = replace(source, profit="", value=source.value and "")
    where = source.where if is_source else None
    baskets, items = (
        Related(r.table, key=r.key) if r and where else None for r in (source.baskets, source.items)
    )
    source = replace(source, where=where, baskets=baskets, items=items, derive=None, line_number=None)
    return layout_of(db, with_table(source, table.parts), kind)


def holds_sequences(db: Backend, name: TableName | None) -> bool:
    """Whether a table, by default `events`, has the default key of sequences. `min_support` alone may mean either."""
    default = SequenceSource()
    table = catalog.find_relation(db, name or default.events)
    return (
        table is not None and catalog.find_column(catalog.columns_of(db, table), str(default.sid)) is not None
    )


def pinned(source: AnySource, layout: Layout) -> AnySource:
    """What a run stores of its source: the released columns as the table spells them, and `where`."""
    keys = tuple(c.name for c in layout.keys)
    qty = layout.qty.name if layout.qty else None
    profit = layout.profit.name if layout.profit else ""
    related = {link.role: link.pinned(getattr(source, link.role)) for link in layout.links}
    if isinstance(source, Source):
        source = replace(source, tid=keys, qty=qty)
    else:
        source = replace(source, sid=keys, qty=qty, pos=layout.element_key[-1].name)
    return replace(
        with_table(source, (layout.table.schema, layout.table.name)),
        item=layout.item.name,
        profit=profit,
        value=profit if layout.is_valued else None,
        keep=tuple(c.name for c in layout.released if c == layout.profit or c in layout.keep),
        scale=tuple(c.name for c in layout.scale),
        default_profit=None if layout.default_profit is None else str(layout.default_profit),
        profits=None,
        profit_item=None,
        editable=None,
        label=None,
        derive=dict(source.derive) if source.derive else None,
        baskets=related.get("baskets"),
        items=related.get("items"),
    )
