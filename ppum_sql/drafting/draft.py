"""`draft_policy`: from a table to a policy that can be run as it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from ppum_sql.api.connecting import reading
from ppum_sql.api.patterns import Pattern, Patterns
from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.drafting import bundles, released
from ppum_sql.drafting.guesses import Guess, Guesses
from ppum_sql.drafting.keys import lines_table
from ppum_sql.drafting.released import Released
from ppum_sql.drafting.shop import Shop, shop_of
from ppum_sql.drafting.tables import users_tables
from ppum_sql.drafting.text import Offer, Switch, inline, policy_text
from ppum_sql.drafting.worth import guess_worth, takings
from ppum_sql.errors import PpumError, option, some, suggestion
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.budget import Budget
from ppum_sql.model.declared import declarations
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.result import unscaled
from ppum_sql.model.source import Related, SequenceSource, Source, TableName
from ppum_sql.model.threshold import Amount
from ppum_sql.policy import Policy
from ppum_sql.progress import stage
from ppum_sql.run.finding import Finder, Found, Wanted, surveyed, valid
from ppum_sql.run.options import Options
from ppum_sql.source.resolving import resolve

_SEARCH = ("min_utility", "min_support", "max_length", "source", "budget")
_READ = ("transactions", "tid", "item", "qty", "profits", "profit", "value")
_CHOSEN = 3
_LONGEST = 3  # items. Longer bundles are mostly shorter ones with a popular item, and can be countless
_WHY_SHORT = "Longer bundles are not listed or spared"


@dataclass(frozen=True)
class Draft:
    """`text` is the policy file, and `arguments` are the same for `sanitize`, with the best bundles as the secrets."""

    text: str
    arguments: dict[str, Any]
    bundles: list[Pattern]  # those to choose the secrets from
    patterns: Patterns  # all that were mined
    guesses: list[Guess]
    remarks: list[str]  # on what is left out
    findings: list[Finding]

    def __str__(self) -> str:
        return self.text


class _Read(NamedTuple):
    """What was made of the tables. A source that the user has described has no shop."""

    kind: Kind
    shop: Shop | None = None
    columns: Released | None = None


def _options(policy: Policy, client: object) -> Options:
    given = {key: value for key, value in policy.arguments().items() if key in _SEARCH}
    return valid(Options(**given, client=client), given["source"].shape)


def _read(db: Backend, guesses: Guesses, wanted: Wanted) -> _Read:
    """A call that names a threshold and all that mining needs gets no further table or column."""
    policy = guesses.policy
    options = _options(policy, None)
    has_threshold = policy.has_threshold or wanted.top_k is not None
    if policy.is_sequences or (has_threshold and resolve(db, options.table, options.kind, Findings())):
        return _Read(options.kind)
    tables = users_tables(db)
    shop = shop_of(lines_table(db, tables, guesses), tables, guesses)
    paid = takings(shop)
    is_priced = guess_worth(shop, paid, tables, guesses)
    released.guess_label(shop, guesses)
    released.guess_period(shop, guesses)
    kind = Kind.of(Shape.SET, Measure.UTILITY if is_priced else Measure.SUPPORT)
    return _Read(kind, shop, Released(shop, paid, guesses))


@contextmanager
def _stating(guesses: Guesses) -> Iterator[None]:
    """An error may follow from a guess, so it names those that were made."""
    try:
        yield
    except PpumError as error:
        if taken := [f"{g.key} = {inline(g.value)}" for g in guesses.listed() if g.key in _READ]:
            error.remedy = f"{error.remedy} The draft had taken {', '.join(taken)}.".strip()
        raise


def _nothing(finder: Finder) -> PpumError:
    query = replace(finder.query, min_length=max(finder.min_length, 2))
    can_be = query.min_length <= (query.max_length or query.min_length)
    reach = finder.within_reach(query) if can_be and finder.top_k is None else None
    hint = Patterns(finder.db, finder.items, PatternSet.of([]), None, None, reach).hint
    remedy = hint or f"Check the basket key, or raise {option('top_k')} or {option('max_length')}."
    return PpumError("No pattern of two or more items was found for the policy.", remedy, "no_patterns")


def _mined(finder: Finder, guesses: Guesses, is_guessed: bool) -> tuple[Found, int]:
    """The patterns and their scaled threshold, which enters the policy."""
    key, query = f"min_{finder.kind.measure}", finder.query
    if not guesses.policy.has_threshold and query.top_k is None:
        picked = bundles.pick(finder, query.max_length)
        if picked is None:
            raise _nothing(finder)
        amount = unscaled(picked.scaled, finder.items.places)
        now = f"{amount:,.0f}" if amount >= 100 else amount
        unit = " baskets" if finder.kind.measure is Measure.SUPPORT else ""
        guesses.put(key, picked.threshold, f"Now {now}{unit}, which leaves a short list")
        guesses.put("max_length", picked.max_length, _WHY_SHORT)
        return picked.found, picked.scaled
    if is_guessed:
        guesses.put("max_length", max(_LONGEST, query.min_length), _WHY_SHORT)
        query = replace(query, max_length=guesses.get("max_length"))
    found = finder(query)
    if guesses.policy.has_threshold or not found.patterns.size:
        return found, query.threshold
    least = int(found.patterns.utility.min())
    guesses.put(key, unscaled(least, finder.items.places), "That of the last pattern found")
    return found, least


def _offer(finder: Finder, pattern: Pattern, codes: tuple[tuple[int, ...], ...], is_chosen: bool) -> Offer:
    items = finder.items
    spelled = finder.names.spelling if items.layout.labels else items.values.__getitem__
    elements = [[spelled(code) for code in element] for element in codes]
    figures = [] if pattern.utility is None else [f"utility {pattern.utility:,}"]
    figures += [f"support {pattern.support:,}", *([f"lift {pattern.lift:,.1f}"] if pattern.lift else [])]
    return Offer(elements[0] if finder.kind.shape is Shape.SET else elements, ", ".join(figures), is_chosen)


def _noted(listed: bundles.Listing, guesses: Guesses) -> list[Finding]:
    findings = Findings()
    if listed.popular:
        guesses.remarks.append(
            f"Not listed, since chance or their items' popularity explains them: {listed.popular:,} patterns."
        )
    if listed.charges:
        guesses.remarks.append(
            f"Not listed, since these look like charges: patterns with {some(listed.charges)}."
        )
    if not listed.is_real:
        message = (
            "Chance or popularity explains all the listed patterns, so hiding one may make it stand out."
        )
        findings.add("warning", "popular_items", message, "Choose only those that you know to be secrets.")
    return findings


def _switches(read: _Read, guesses: Guesses) -> list[Switch]:
    if read.kind.shape is Shape.SEQUENCE or "keep_totals" in guesses:
        return []
    store = read.shop and released.store(read.shop)
    effect = (
        "To move lines between baskets and delete none, so that each item's totals stay exact, switch on:"
    )
    return [Switch("keep_totals", [read.shop.sql(store)] if read.shop and store else True, effect)]


@restarting
def draft_of(conn: object, given: Policy, wanted: Wanted, client: object = None) -> Draft:
    """As `draft_policy`, for a policy whose table is settled."""
    db, guesses = backend_for(conn), Guesses(Policy((k, v) for k, v in given.items() if k != "sensitive"))
    policy, is_picked = guesses.policy, not given.has_threshold and wanted.top_k is None
    with stage("Drafting"), db.transaction(Access.READ), _stating(guesses):
        read = _read(db, guesses, wanted)
        options = _options(policy, client)
        with surveyed(db, options.table, read.kind) as items:
            if read.columns:
                read.columns.drop_marks(items)
                read.columns.note_the_rest()
            finder = Finder(db, items, options, wanted)
            found, threshold = _mined(finder, guesses, read.shop is not None)
            listed = bundles.listing(found, threshold, is_picked)
            if not listed.bundles.size:
                raise _nothing(finder)
            offered = list(Patterns(*found._replace(patterns=listed.bundles)))
            chosen = (bundles.apart(offered) if is_picked else offered)[:_CHOSEN]
            offers = [_offer(finder, p, listed.bundles.nested(n), p in chosen) for n, p in enumerate(offered)]
    if read.kind.shape is Shape.SET:
        guesses.put("max_lift", bundles.MAX_LIFT, "Leaves a secret's items nearly unrelated")
        if read.kind.measure is Measure.SUPPORT:  # so that it is never taken for sequences
            policy.setdefault("transactions", Source().transactions)
    findings = _noted(listed, guesses)
    text = policy_text(guesses, offers, _switches(read, guesses))
    arguments = policy.arguments() | {"sensitive": chosen}
    return Draft(text, arguments, offered, Patterns(*found), guesses.listed(), guesses.remarks, findings)


def _as_policy(given: dict[str, Any]) -> Policy:
    policy, known = Policy(), declarations(Options, Source, SequenceSource)
    for key, value in given.items():
        if key == "budget":
            Budget.require_usable(value)
            policy |= asdict(value)
        elif key not in known:
            remedy = (
                suggestion(key, known) or "Give arguments of sanitize and fields of Source, each by its name."
            )
            raise PpumError(f"The argument {key!r} is unknown.", remedy, "bad_argument")
        elif isinstance(value, Related):
            policy[key] = {name: entry for name, entry in vars(value).items() if entry}
        elif value is not None or key in ("qty", "profits"):
            policy[key] = False if value is None else value
    return policy


def draft_policy(
    conn: object,
    table: TableName | None = None,
    *,
    top_k: int | None = None,
    min_length: int = 1,
    min_lift: Amount | None = None,
    containing: object = (),
    client: Any = None,
    **given: Any,
) -> Draft:
    """Find a table's columns and related tables, pick a threshold, and list the bundles that are worth hiding.

    `given` are arguments of `sanitize` and fields of `Source`, which are taken as they are. The other
    arguments are those of `mine`. Nothing is written.
    """
    policy = _as_policy(given)
    policy["table"] = table
    with reading(conn, "read", {"source": Source(table)} if table else {}, Shape.SET) as (db, _, _):
        policy.settle(db)
        return draft_of(db, policy, Wanted(top_k, min_length, min_lift, containing), client)
