"""Hide profitable bundles in DuckDB or PostgreSQL sales data before sharing it.

Names are imported on first use, so that a command that needs no kernel does not wait for numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ppum_sql.api.audit import audit
    from ppum_sql.api.export import export
    from ppum_sql.api.load import load
    from ppum_sql.api.mine import mine, mine_sequences
    from ppum_sql.api.patterns import Pattern, Patterns
    from ppum_sql.api.report import report
    from ppum_sql.api.runs import purge, runs, undo
    from ppum_sql.api.sanitize import check, sanitize, sanitize_sequences
    from ppum_sql.api.verify import verify
    from ppum_sql.drafting.draft import Draft, draft_policy
    from ppum_sql.errors import BudgetError, HidingError, PpumError
    from ppum_sql.model.audit import Audit
    from ppum_sql.model.budget import Budget
    from ppum_sql.model.findings import Finding
    from ppum_sql.model.result import Edit, Move, Result
    from ppum_sql.model.source import Group, MostFrequent, MostValuable, Related, SequenceSource, Source

_HOMES = {
    "api.audit": ["audit"],
    "api.export": ["export"],
    "api.load": ["load"],
    "api.mine": ["mine", "mine_sequences"],
    "api.patterns": ["Pattern", "Patterns"],
    "api.report": ["report"],
    "api.runs": ["purge", "runs", "undo"],
    "api.sanitize": ["check", "sanitize", "sanitize_sequences"],
    "api.verify": ["verify"],
    "drafting.draft": ["Draft", "draft_policy"],
    "errors": ["BudgetError", "HidingError", "PpumError"],
    "model.audit": ["Audit"],
    "model.budget": ["Budget"],
    "model.findings": ["Finding"],
    "model.result": ["Edit", "Move", "Result"],
    "model.source": ["Group", "MostFrequent", "MostValuable", "Related", "SequenceSource", "Source"],
}

__all__ = [
    "Audit",
    "Budget",
    "BudgetError",
    "Draft",
    "Edit",
    "Finding",
    "Group",
    "HidingError",
    "MostFrequent",
    "MostValuable",
    "Move",
    "Pattern",
    "Patterns",
    "PpumError",
    "Related",
    "Result",
    "SequenceSource",
    "Source",
    "audit",
    "check",
    "draft_policy",
    "export",
    "load",
    "mine",
    "mine_sequences",
    "purge",
    "report",
    "runs",
    "sanitize",
    "sanitize_sequences",
    "undo",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
