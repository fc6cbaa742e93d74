"""The stored digest by which a call in place is known when it is repeated."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import fields

from ppum_sql.model.kind import Kind
from ppum_sql.model.source import AnySource, Rule, Source
from ppum_sql.model.threshold import Threshold

# Stored digests are of this very text, so it never changes. An option or field that it lacks is appended to
# it, and only where it is set, so that adding one leaves the digest of every earlier call as it was.
_CALL = (
    "(({kind}, {source}, {editable!r}), ({secrets}, {protect!r}, Threshold(value={threshold.value!r},"
    " is_share={threshold.is_share!r})), (Tuning(strategy={strategy!r}, cover={cover!r}, seed={seed!r},"
    " effort={effort!r}), {max_length!r}, {hide_supersets!r}))"
)
_OPTIONS = {
    "strategy": "optimize",
    "cover": 20,
    "seed": None,
    "effort": 1.0,
    "max_length": None,
    "hide_supersets": False,
}
_COLUMNS = "item profit profit_item default_profit where editable keep scale label {} qty profits"


def call_digest(
    kind: Kind,
    source: AnySource,
    secrets: list[str] | Rule,
    protect: list[str],
    threshold: Threshold,
    options: Mapping[str, object],
) -> str:
    """Equal for two calls that ask the same, given the `options` that they set. The rows have no say."""
    is_itemsets = isinstance(source, Source)
    columns = _COLUMNS.format("transactions tid" if is_itemsets else "events sid pos").split()
    values = ", ".join(
        f"{name}={None if name == 'editable' else getattr(source, name)!r}" for name in columns
    )
    text = _CALL.format(
        kind=f"<Kind.{kind.value.upper()}: {kind.value!r}>",
        source=f"{'Source' if is_itemsets else 'SequenceSource'}({values})",
        editable=source.editable,
        secrets=secrets if isinstance(secrets, list) else f"{type(secrets).__name__}(k={int(secrets.k)})",
        protect=protect,
        threshold=threshold,
        **{**_OPTIONS, **options},
    )
    later = {f.name: value for f in fields(source) if (value := getattr(source, f.name)) != f.default} | {
        **options
    }
    text += "".join(f"{name}={later[name]!r};" for name in sorted(later.keys() - {*columns, *_OPTIONS}))
    return hashlib.sha256(text.encode()).hexdigest()
