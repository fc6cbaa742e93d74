"""pandas, polars and Arrow tables as input, and `to_arrow` as the way out."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError, SequenceSource, Source
from tests import paper
from tests.auditing.shops import fill, lines, planted

ACD = [("A", "C", "D")]
LINES = pd.DataFrame(paper.WITHOUT_E, columns=["tid", "item", "qty"])
PROFITS = pd.DataFrame(paper.PROFITS.items(), columns=["item", "profit"])


def hide(conn=LINES, profits=PROFITS, sensitive=ACD, **options):
    return ppum_sql.sanitize(
        conn, sensitive, 60, **{"source": Source(profits=profits), "cover": 0, **options}
    )


@pytest.fixture(scope="module")
def expected():
    return hide().to_arrow().to_pylist()


@pytest.mark.parametrize(
    "frame",
    [
        LINES.sample(frac=1, random_state=0).convert_dtypes().set_index(["tid", "item"]),
        LINES.convert_dtypes(dtype_backend="pyarrow").set_index("tid", drop=False),
        LINES.astype({"tid": "category", "item": pd.CategoricalDtype([*"ZDCBA"], ordered=True)}),
        pl.from_pandas(LINES).cast({"item": pl.Categorical, "tid": pl.Float32}),
        pa.table(LINES).to_reader(3),
    ],
    ids=["nullable index", "index and column", "categories", "polars", "stream"],
)
def test_how_a_frame_holds_its_values_makes_no_difference(frame, expected):
    release = hide(frame).to_arrow()
    assert release.to_pylist() == expected
    assert release.schema.types == [pa.int64(), pa.string(), pa.int64()]


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, lambda frame: pl.from_pandas(frame, nan_to_null=False)]
)
def test_a_missing_value_does_not_respell_integer_keys(convert):
    frame = convert(
        pd.DataFrame({"tid": [1, 1, 2, 2, np.nan, np.nan], "item": [7, 8, 7, np.nan, 7, 8], "qty": 1})
    )
    source = Source(profits=pa.table({"item": ["7", "8"], "profit": [1, 2]}))
    found = [(repr(p.items), p.support) for p in ppum_sql.mine(frame, 1, source=source)]
    assert sorted(found) == [("(7, 8)", 1), ("(7,)", 2), ("(8,)", 1)]


def test_a_period_leaves_as_its_text():
    source = Source(profits=PROFITS, keep="month")
    release = hide(LINES.assign(month=pd.Period("2025-03")), source=source).to_arrow()
    assert set(release["month"].to_pylist()) == {"2025-03"}


@pytest.mark.parametrize(
    ("conn", "options", "code", "words"),
    [
        (LINES.assign(tid=LINES.tid + 2.0**53), {}, "rounded_key", "'tid'"),
        (LINES.assign(item=[1, *LINES.item[1:]]), {}, "bad_frame", "'item'"),
        (LINES.assign(QTY=1), {}, "bad_frame", "name of its own"),
        (LINES.assign(at=pd.Timestamp(1, tz="UTC")), {}, "bad_frame", "nanoseconds"),
        (pl.DataFrame({"item": [object()]}), {}, "bad_frame", "Python objects"),
        (pl.LazyFrame({"a": [1]}).select("b"), {}, "bad_frame", "cannot be collected"),
        (pl.Series([1]), {}, "bad_frame", "Series"),
        ({"transactions": [1]}, {}, "bad_connection", "'transactions'"),
        (LINES, {"in_place": True}, "not_editable", "to_arrow"),
    ],
)
def test_a_frame_that_would_mislead_is_refused(conn, options, code, words):
    with pytest.raises(PpumError, match=words) as raised:
        hide(conn, **options)
    assert raised.value.code == code


def test_events_in_a_frame():
    events = pd.DataFrame(paper.EVENTS, columns=["sid", "pos", "item"])
    secret = [[("a",), ("b",)]]
    assert ppum_sql.check(events, secret, min_support=3) == []
    release = ppum_sql.sanitize_sequences(events, secret, min_support=3).to_arrow()
    found = [{p.elements for p in ppum_sql.mine_sequences(rows, 3)} for rows in (events, release)]
    assert [tuple(secret[0]) in patterns for patterns in found] == [True, False]
    steps = pd.Categorical(["view", "buy"], ["view", "buy"], ordered=True)
    with pytest.raises(PpumError, match="order of their own"):
        ppum_sql.mine_sequences(events[:2].assign(step=steps), 1, source=SequenceSource(pos="step"))


def test_secrets_in_a_frame(expected):
    secrets = pl.DataFrame({"itemset_id": 1, "item": list(ACD[0])})
    assert hide(sensitive=secrets).to_arrow().to_pylist() == expected


def test_a_frames_result_is_audited_reported_and_exported():
    before = LINES.copy()
    result = hide()
    assert ppum_sql.audit(result) == result.audit
    assert [finding.code for finding in ppum_sql.export(result, "r.parquet").findings] == ["history_not_kept"]
    assert pq.read_table("r.parquet").to_pylist() == result.to_arrow().to_pylist()
    assert ppum_sql.verify(result, file="r.parquet")
    assert not ppum_sql.verify(result, table="transactions")
    assert ppum_sql.report(result, "r.html").ok
    assert sorted(path.name for path in Path().iterdir()) == ["r.html", "r.parquet"]
    assert LINES.equals(before)
    with pytest.raises(PpumError, match="Pass the result"):
        ppum_sql.export(LINES, "again.parquet")


def test_a_database_keeps_the_history_of_frames_and_not_the_frames(db):
    db.table("profits", "item TEXT, profit INTEGER", [("A", 1)])
    first = hide(db.conn, source=Source(LINES, profits=PROFITS))
    ppum_sql.export(db.conn, "first.parquet")
    more = pd.concat([LINES, LINES.assign(tid=LINES.tid + 10)])
    source = Source(more, profits=PROFITS)
    releases = [
        ppum_sql.sanitize(db.conn, ACD, 120, source=source, cover=0, strategy="hhuif", dry_run=dry).to_arrow()
        for dry in (True, False)
    ]
    assert first.edits
    assert releases[0] == releases[1]
    handed = pq.read_table("first.parquet").to_pylist()
    assert releases[0].to_pylist()[: len(handed)] == handed
    assert ppum_sql.export(db.conn, "new.parquet", only_new=True).rows < len(releases[0])
    ppum_sql.mine(db.conn, 120, source=source).to_table("best")
    assert [name for schema, name in db.tables() if schema != "ppum"] == [
        "best",
        "profits",
        "transactions_sanitized",
    ]


@pytest.mark.parametrize("options", [{}, {"in_place": True}, {"dry_run": True}])
def test_to_arrow_has_only_what_leaves_and_notices_a_change(db, options, expected):
    rows = [(*row, paper.PROFITS[row[1]], "Ann") for row in reversed(paper.WITHOUT_E)]
    db.table("transactions", "tid BIGINT, item TEXT, qty INT, profit INT, customer TEXT", rows)
    result = hide(db.conn, None, **options)
    assert result.to_arrow().to_pylist() == expected
    assert not any(run.handed_over for run in ppum_sql.runs(db.conn))
    with pytest.raises(PpumError, match="only the lines"):
        result.to_arrow("baskets")
    db.run(f"UPDATE {'transactions' if options else result.table} SET qty = qty + 1")
    with pytest.raises(HidingError) as raised:
        result.to_arrow()
    assert raised.value.code == "release_changed"


@pytest.mark.parametrize("dry_run", [False, True])
def test_to_arrow_refuses_a_guessable_release_unless_accepted(duck, dry_run):
    rows = lines(bundles=[(0.06, 2)])
    result = ppum_sql.sanitize(fill(duck, rows), [planted(0), (0, 1)], 1200, dry_run=dry_run)
    with pytest.raises(HidingError) as raised:
        result.to_arrow()
    assert raised.value.code == "guessable"
    assert len(result.to_arrow(accept=["guessable"])) == len(rows) - result.rows_deleted


def test_to_arrow_refuses_baskets_that_have_left_with_other_edits(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    first = hide(duck.conn, "profits", into="one")
    ppum_sql.export(ppum_sql.sanitize(duck.conn, ACD, 30, into="two"), "two.parquet")
    with pytest.raises(PpumError) as raised:
        first.to_arrow()
    assert raised.value.code == "earlier_release"


def test_to_arrow_of_a_run_on_the_new_baskets_has_just_those(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    ppum_sql.export(hide(duck.conn, "profits"), "first.parquet")
    duck.insert("transactions", [(tid + 10, item, qty) for tid, item, qty in paper.WITHOUT_E])
    dry, kept = (
        ppum_sql.sanitize(duck.conn, ACD, "15%", cover=0, only_new=True, dry_run=dry_run).to_arrow()
        for dry_run in (True, False)
    )
    assert (
        dry.to_pylist()
        == kept.to_pylist()
        == pq.read_table(ppum_sql.export(duck.conn, "new.parquet").path).to_pylist()
    )
    assert set(kept["tid"].to_pylist()) == {11, 12, 13, 14}
