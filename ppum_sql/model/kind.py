"""The kinds of pattern."""

from __future__ import annotations

from enum import StrEnum


class Shape(StrEnum):
    """What a pattern is."""

    SET = "itemset"
    SEQUENCE = "sequence"


class Measure(StrEnum):
    """Which of a pattern's figures is compared with the threshold."""

    UTILITY = "utility"
    SUPPORT = "support"


class Kind(StrEnum):
    """A shape with a measure, under the name by which a run stores it. Code asks for one or the other."""

    shape: Shape
    measure: Measure

    ITEMSETS = "itemsets", Shape.SET, Measure.UTILITY
    FREQUENT_ITEMSETS = "frequent_itemsets", Shape.SET, Measure.SUPPORT
    FREQUENT_SEQUENCES = "frequent_sequences", Shape.SEQUENCE, Measure.SUPPORT
    UTILITY_SEQUENCES = "utility_sequences", Shape.SEQUENCE, Measure.UTILITY

    def __new__(cls, stored: str, shape: Shape = Shape.SET, measure: Measure = Measure.UTILITY) -> Kind:
        kind = str.__new__(cls, stored)
        kind._value_, kind.shape, kind.measure = stored, shape, measure
        return kind

    @classmethod
    def of(cls, shape: Shape, measure: Measure) -> Kind:
        return next(kind for kind in cls if (kind.shape, kind.measure) == (shape, measure))
