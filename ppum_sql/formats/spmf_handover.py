"""A release as SPMF text: a line per basket or sequence, with the items numbered by an @ITEM map."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ppum_sql.backends.text import Sql, ident, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.formats.content import content_of
from ppum_sql.formats.handover import INCOMING, OUTGOING, Handover
from ppum_sql.formats.spmf import PLACES, escaped, in_units, read_events
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.result import Status
from ppum_sql.model.source import AnySource, SequenceSource, Source
from ppum_sql.records.exports import Content
from ppum_sql.release.exposure import exposure
from ppum_sql.source.columns import ascending, listed
from ppum_sql.source.positions import in_own_order
from ppum_sql.source.resolving import layout_of, with_table
from ppum_sql.source.survey import survey

_DIALECTS = {
    Kind.ITEMSETS: "spmf-utility",
    Kind.FREQUENT_ITEMSETS: "fimi",
    Kind.FREQUENT_SEQUENCES: "spmf-sequence",
    Kind.UTILITY_SEQUENCES: "spmf-utility-sequence",
}
_RECORDS_PER_BLOCK = 50_000


class Spmf(Handover):
    _names: list[str]
    _places: int

    @property
    def _priced(self) -> bool:
        return self.secrets.kind.measure is Measure.UTILITY

    def columns(self, released: list[str]) -> list[str]:
        return [self.secrets.source.item, *["utility"] * self._priced]

    def expected(self) -> Content:
        work, findings, profit = self.work, Findings(), self.secrets.source.profit
        if profit and profit not in self.secrets.source.keep:
            cause = f"SPMF text holds each line's utility, and the column {profit!r} is not released."
            remedy = f"Export to Parquet or CSV, or sanitize again with that column in {option('keep')}."
            raise PpumError(cause, remedy, "profit_withheld")
        source = replace(with_table(self.secrets.source, OUTGOING), where=None, derive=None, line_number=None)
        source = replace(source, keep=(*source.keep, *source.scale), scale=())  # either may be text by now
        layout = in_own_order(work, layout_of(work, source, self.secrets.kind), self.secrets.order)
        items = survey(work, layout, findings, self.secrets.profits)
        findings.raise_errors()
        codes = np.flatnonzero(items.rows)
        ids = np.arange(1, len(codes) + 1)
        self._names, self._places = [items.texts[code] for code in codes.tolist()], items.places
        keys, pos = ascending(work, (key.sortable(work) for key in layout.keys)), trusted(1)
        if layout.pos:
            order = ascending(work, [layout.pos.sortable(work)])
            pos = work.sql("spmf_out.position", keys=listed(layout.keys), pos=order)
        priced, numbered = items.priced(work, layout.rows(work)), work.stage(code=codes, id=ids)
        given = {"element_key": listed(layout.element_key), "priced": priced, "ids": numbered}
        work.execute(work.sql("spmf_out.entries", keys=keys, pos=pos, **given))

        left_out = [column.name for column in (*layout.keys, *layout.keep, *layout.scale)]
        message = f"SPMF text has no place for {', '.join(left_out)}, or for rows that count for nothing."
        self.findings.add("note", "columns_left_out", message, "Export to Parquet to keep them.")
        if self._priced and not layout.profit:
            message = "SPMF text holds quantity × profit, from which the profits can be worked out."
            self.findings.add(
                "warning", "profit_released", message, "Export to Parquet to keep them private."
            )
        names, utility = work.stage(id=ids, item=self._names), trusted("utility" if self._priced else "NULL")
        return content_of(work, work.sql("spmf_out.content", names=names, utility=utility), self._places)

    def write(self, path: Path) -> None:
        work = self.work
        records, greatest = work.one(work.sql("spmf_out.survey"))
        if greatest >= 2**31:
            message = "Some lines' utilities exceed the 32-bit integers that SPMF reads."
            self.findings.add("warning", "spmf_overflow", message, "State the profits in a larger unit.")
        statement = (
            "spmf_out.basket_lines" if self.secrets.kind.shape is Shape.SET else "spmf_out.sequence_lines"
        )
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.write("@CONVERTED_FROM_TEXT\n")
            if self._places:
                file.write(f"{PLACES}{self._places}\n")
                message = f"SPMF reads whole numbers, so every utility is multiplied by {10**self._places:,}."
                self.findings.add("note", "utilities_scaled", message, "Multiply the threshold too.")
            file.writelines(f"@ITEM={n}={escaped(name)}\n" for n, name in enumerate(self._names, 1))
            for first in range(1, records + 1, _RECORDS_PER_BLOCK):
                query = work.sql(
                    statement, first=first, last=first + _RECORDS_PER_BLOCK - 1, priced=self._priced
                )
                file.writelines(f"{line}\n" for (line,) in work.all(query))

    def read(self, path: Path) -> Content:
        findings = Findings()
        self._places = read_events(self.work, path, _DIALECTS[self.secrets.kind], "utf-8-sig", findings)
        rows = self.work.sql("tables.select", columns=trusted("*"), table=ident("events"))
        return content_of(self.work, rows, self._places, *(finding.code for finding in findings))

    def exposure(self, types: dict[str, str]) -> list[Status]:
        work = self.work
        rows: Sql = work.sql("spmf_out.measurable", profit=in_units(work, "utility", self._places))
        work.execute(work.sql("tables.create", table=ident(INCOMING), query=rows))
        source: AnySource = SequenceSource(INCOMING, sid="record")
        if self.secrets.kind.shape is Shape.SET:
            source = Source(INCOMING, tid="record", profits=None)
        return exposure(
            work, INCOMING, replace(self.secrets, source=source, profits={}, has_keys=False), self.findings
        )
