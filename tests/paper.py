"""The example tables of the paper."""

BASKETS = {
    1: {"B": 6, "C": 4, "D": 3, "E": 7},
    2: {"B": 5, "C": 3, "D": 9},
    3: {"A": 1, "B": 6, "C": 2, "D": 5, "E": 3},
    4: {"A": 3, "C": 10, "D": 3},
}
PROFITS = {"A": 5, "B": 3, "C": 1, "D": 6}
AS_PRINTED = [(tid, item, qty) for tid, basket in BASKETS.items() for item, qty in basket.items()]
WITHOUT_E = [row for row in AS_PRINTED if row[1] != "E"]

SEQUENCES = ["a abc ac d cf", "ad c bc ae", "ef ab df c b", "e g af c b c"]
EVENTS = [
    (sid, pos, item)
    for sid, sequence in enumerate(SEQUENCES, 1)
    for pos, element in enumerate(sequence.split(), 1)
    for item in element
]
