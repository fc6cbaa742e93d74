"""Each sign is seen where it is left, and the remedy that is named removes it."""

import numpy as np
import pytest

import ppum_sql
from ppum_sql import Budget, MostValuable, Source
from tests.auditing import shops
from tests.auditing.shops import fill, lines, planted

PAIRS = [planted(n) for n in range(3)]
POPULAR = [(0, 1), (0, 2), (0, 3)]
BUNDLES = [(0.06, 2)] * 3
DECOYS = [(0.06, 2)] * 6 + [(0.012 + n / 1500, 3) for n in range(60)]


def signs(conn, *arguments, run=ppum_sql.sanitize, **options):
    """The signs by which any secret stands out, and the remedy."""
    audit = run(conn, *arguments, dry_run=True, **options).audit
    assert audit.is_complete
    assert audit.ok == (not audit.findings)
    return {sign for secret in audit.secrets for sign in secret.signs}, "".join(
        f.remedy for f in audit.findings
    )


def test_a_pair_of_popular_items_leaves_a_hole_and_check_says_so_beforehand(db):
    conn = fill(db, lines(bundles=DECOYS))
    (warning,) = ppum_sql.check(conn, [*POPULAR[:2], planted(0)], 1200)
    assert (warning.code, warning.severity, warning.count) == ("popular_items", "warning", 2)
    assert "{0, 1}, {0, 2}." in warning.message
    audit = ppum_sql.sanitize(conn, [*POPULAR[:2], planted(0)], 1200).audit
    assert [("hole" in secret.signs) for secret in audit.secrets] == [True, True, False]
    assert "without the secrets that leave a hole" in audit.findings[0].remedy
    assert signs(conn, [planted(0)], 1200)[0] == set()
    assert ppum_sql.check(conn, [POPULAR[0]], 4300) == []


def test_check_names_the_popular_secrets_that_a_rule_picks(duck):
    conn = fill(duck, lines())
    assert [(f.code, f.count) for f in ppum_sql.check(conn, MostValuable(3), 1200)] == [("popular_items", 3)]
    assert [f.severity for f in ppum_sql.check(conn, POPULAR, 1200, cover=0)] == ["note"]


@pytest.mark.parametrize("threshold", [{"min_utility": 1200}, {"min_support": 150}])
@pytest.mark.parametrize("count", [1, 3])
def test_the_only_strong_bundles_stand_out_by_lift_until_it_is_capped(duck, threshold, count):
    conn = fill(duck, lines(bundles=BUNDLES))
    found, remedy = signs(conn, PAIRS[:count], **threshold)
    assert found == {"lift"}
    assert "with `max_lift=1.2`." in remedy
    assert signs(conn, PAIRS[:count], max_lift=1.2, **threshold)[0] == set()


def test_after_an_export_no_deeper_cut_is_offered(duck):
    conn = fill(duck, lines(bundles=BUNDLES))
    ppum_sql.sanitize(conn, PAIRS, "1.5%")
    ppum_sql.export(conn, "first.parquet", accept="guessable")
    duck.run("INSERT INTO transactions SELECT tid + 10000, item, qty FROM transactions")
    for audit in (ppum_sql.sanitize(conn, PAIRS, "1.5%").audit, ppum_sql.audit(conn)):
        assert "sudden fall" in audit.findings[0].remedy
        assert "max_lift" not in audit.findings[0].remedy


def test_without_cover_the_secrets_come_first_below_the_threshold(duck):
    conn, secrets = fill(duck, lines(bundles=DECOYS)), [planted(n) for n in range(6)]
    found, remedy = signs(conn, secrets, 1500, cover=0)
    assert "utility" in found
    assert "`cover=20`" in remedy
    assert signs(conn, secrets, 1500, cover=20)[0] == set()


def test_a_second_run_in_place_does_not_clear_the_marks_of_the_first(duck):
    conn, secrets = fill(duck, lines(bundles=DECOYS)), [planted(n) for n in range(6)]
    ppum_sql.sanitize(conn, secrets, 1500, cover=0, in_place=True)
    again = ppum_sql.sanitize(conn, secrets, 1500, in_place=True)
    assert (again.edits, again.audit.ok) == ([], False)
    assert "at half the threshold" in again.audit.findings[0].remedy
    ppum_sql.undo(conn)
    assert ppum_sql.sanitize(conn, secrets, 750, in_place=True).audit.ok


def test_a_strategy_that_cuts_the_largest_quantities_leaves_a_shortfall(duck):
    conn = fill(duck, lines(12_000, bundles=DECOYS))
    found, remedy = signs(conn, PAIRS, 3600, strategy="hhuif")
    assert "shortfall" in found
    assert "`strategy='optimize'`" in remedy
    assert signs(conn, PAIRS, 3600, strategy="optimize")[0] == set()


def test_supersets_that_stay_high_point_at_a_secret(duck):
    conn = fill(duck, lines(bundles=[(0.06, 8)] * 3 + [(0.04, 2)] * 30))
    found, remedy = signs(conn, PAIRS, 1300, max_length=3, strategy="smiu")
    assert "supersets" in found
    assert "`hide_supersets=True`" in remedy
    assert "supersets" not in signs(conn, PAIRS, 1300, max_length=3, strategy="smiu", hide_supersets=True)[0]


def test_cheap_bundles_stand_out_by_support_until_their_lift_is_capped(duck):
    rows = lines(bundles=[(0.12, 2)] * 3 + [(0.02, 2)] * 20)
    rows[(rows[:, 1] < shops.BUNDLE) | (rows[:, 1] >= planted(3)[0]), 2] *= 4
    conn = fill(duck, rows)
    found, remedy = signs(conn, PAIRS, 3000, max_length=2)
    assert "support" in found
    assert "`max_lift=1.2`" in remedy
    assert signs(conn, PAIRS, 3000, max_length=2, max_lift=1.2)[0] == set()


@pytest.mark.parametrize("count", [1, 10, 300])
def test_itemsets_that_nobody_hid_are_not_flagged(duck, count):
    conn = fill(duck, lines(bundles=DECOYS))
    low = [p.items for p in ppum_sql.mine(conn, 150, min_length=2) if p.utility < 1200]
    drawn = [low[n] for n in np.random.default_rng(count).choice(len(low), count, replace=False)]
    assert signs(conn, drawn, 1200)[0] == set()


def test_per_row_profits_that_stay_behind_are_audited_too(duck):
    conn = fill(duck, lines(bundles=BUNDLES))
    expected = ppum_sql.sanitize(conn, PAIRS, 1200, seed=1).audit.secrets
    duck.run("ALTER TABLE transactions ADD COLUMN margin INTEGER DEFAULT 1")
    ppum_sql.sanitize(conn, PAIRS, 1200, seed=1, source=Source(profits=None, profit="margin"))
    assert ppum_sql.audit(conn).secrets == expected


def test_an_audit_that_exceeds_the_budget_says_so_everywhere(duck):
    conn = fill(duck, lines(bundles=BUNDLES))
    result = ppum_sql.sanitize(conn, PAIRS, 1200, budget=Budget(patterns=500))
    assert {(secret.limit, len(secret.places)) for secret in result.audit.secrets} == {("over_budget", 0)}
    for answer in (
        result,
        ppum_sql.audit(conn),
        ppum_sql.export(conn, "r.csv"),
        ppum_sql.report(conn, "r.html"),
    ):
        assert [(f.code, f.severity) for f in answer.findings] == [("audit_incomplete", "warning")]
    assert "incomplete" in str(result)
    assert 'class="verdict caution"' in ppum_sql.report(conn, "s.html").path.read_text("utf-8")


def test_cover_keeps_sequences_from_standing_out(db):
    conn, run = fill(db, shops.clicks(), "events", ("sid", "pos", "item")), ppum_sql.sanitize_sequences
    secrets = [p.elements for p in ppum_sql.mine_sequences(conn, min_support=90) if len(p.items) > 1][:8]
    assert len(secrets) == 8
    found, remedy = signs(conn, secrets, min_support=90, cover=0, run=run)
    assert found == {"support"}
    assert "`cover=20`" in remedy
    assert signs(conn, secrets, min_support=90, run=run)[0] == set()


def test_a_sequence_that_is_nearly_certain_stands_out_by_confidence(duck):
    rows = shops.clicks()
    steps = [(sid, pos, 100 + pos) for sid in range(130) for pos in (10, 11)]
    conn = fill(duck, np.concatenate([rows, steps]), "events", ("sid", "pos", "item"))
    fixed, run = ppum_sql.SequenceSource(editable="item = 111"), ppum_sql.sanitize_sequences
    arguments = {"sensitive": [[(110,), (111,)]], "source": fixed, "run": run, "max_length": 2, "cover": 3}
    found, remedy = signs(conn, min_support=120, **arguments)
    assert found == {"confidence"}
    assert "at half the threshold" in remedy
    assert signs(conn, min_support=60, **arguments)[0] == set()


@pytest.mark.parametrize(
    ("secrets", "threshold", "options"),
    [
        (PAIRS, 10**9, {}),
        (PAIRS, 1, {"max_length": 1}),
        ([(0, *PAIRS[0], *PAIRS[1], *PAIRS[2], 58, 59)], 1200, {}),
        (MostValuable(2), 10**9, {}),
    ],
)
def test_a_run_with_nothing_to_compare_or_to_find_is_exported(duck, secrets, threshold, options):
    result = ppum_sql.sanitize(fill(duck, lines(bundles=BUNDLES)), secrets, threshold, **options)
    assert ppum_sql.audit(duck.conn) == result.audit
    assert ppum_sql.export(duck.conn, "r.csv").rows
    assert ppum_sql.report(duck.conn, "r.html").ok
