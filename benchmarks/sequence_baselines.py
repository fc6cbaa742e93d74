"""GSP, SPADE and PrefixSpan with physical projection, beside ppum_sql's PrefixSpan with pseudo-projection.

All four are compiled, get the same arrays without the infrequent items, and run on one core. GSP and SPADE
count the patterns of two items in a matrix, and GSP counts longer ones through a prefix tree. Memory is the
peak that a call allocates, whether or not it touches all of it.

Each case is FOLDER:MIN_SUPPORT, where the folder holds events.parquet (sid, pos, item).
A pattern here is a row of codes: twice the item, plus 1 if it opens an element.
"""

import argparse
import os
from pathlib import Path

import duckdb
import numpy as np

from ppum_sql.hiding.sequences.matching import SortedLines
from ppum_sql.hiding.sequences.tree import Tree, totals
from ppum_sql.kernels import inner, kernel
from ppum_sql.mining.assemble import assemble
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import Block, Lines, PatternSet, gather, offsets_of, owners
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Rows, Search

KIND = Kind.FREQUENT_SEQUENCES


def _patterns(offsets, codes, supports):
    opened = np.cumsum(codes & 1)
    elements = opened - np.repeat(opened[offsets[:-1]], np.diff(offsets))
    return PatternSet(offsets, (codes >> 1).astype(np.int32), elements.astype(np.int32), supports, supports)


def _from_tree(nodes):
    """The patterns of a tree whose rows are (parent, code, length, support); row 0 is the empty pattern."""
    parents, last, lengths, supports = nodes.T
    offsets = offsets_of(lengths)
    codes, at, node = np.empty(offsets[-1], np.int64), offsets[2:] - 1, np.arange(1, len(nodes))
    while len(node):
        codes[at] = last[node]
        at, node = at[parents[node] > 0] - 1, parents[node][parents[node] > 0]
    return _patterns(offsets[1:], codes, supports[1:].copy())


@kernel
def _count_pairs(baskets):
    """At [a, code], the support of the item a followed by the code; and each item's own support."""
    offsets, items, _, elements, n_items = baskets
    pairs, seen = np.zeros((n_items, 2 * n_items), np.int32), np.full((n_items, n_items), -1, np.int32)
    singles, first, last = np.zeros(n_items, np.int64), np.full(n_items, -1), np.full(n_items, -1)
    distinct = np.empty(n_items, np.int64)
    for sequence in range(len(offsets) - 1):
        start, end, size = offsets[sequence], offsets[sequence + 1], 0
        for row in range(start, end):
            item = items[row]
            if first[item] < start:
                first[item], distinct[size] = row, item
                size += 1
            last[item] = elements[row]
            for other in range(row + 1, end):
                if elements[other] != elements[row]:
                    break
                pairs[item, 2 * items[other]] += seen[item, items[other]] != sequence
                seen[item, items[other]] = sequence
        for a in distinct[:size]:
            singles[a] += 1
            for b in distinct[:size]:
                pairs[a, 2 * b + 1] += elements[first[a]] < last[b]
    return singles, pairs


def _keys(level):
    return np.ascontiguousarray(level + 1, ">u4").view(f"S{4 * level.shape[1]}").ravel()


def _without(level, column):
    shorter = np.delete(level, column, axis=1)
    shorter[:, column] |= level[:, column] & 1
    return shorter


def _from_level(level, supports):
    return _patterns(np.arange(len(level) + 1) * level.shape[1], level.ravel(), supports.astype(np.int64))


def gsp(baskets, threshold):
    """Srikant and Agrawal's GSP: join a level's patterns, prune by subsequences, and count in one scan."""
    ones = np.ones(len(baskets.items), np.int64)
    lines = Lines(baskets.offsets, baskets.items, baskets.elements, ones, ones, ones > 0, baskets.n_items)
    table, (singles, pairs) = SortedLines.of(KIND.measure, lines), _count_pairs(baskets)
    level = np.argwhere(pairs >= threshold) * [2, 1] + [1, 0]
    found = [
        _from_level(2 * np.argwhere(singles >= threshold) + 1, singles[singles >= threshold]),
        _from_level(level, pairs[pairs >= threshold]),
    ]
    while len(level):
        heads, starts = np.unique(_keys(level[:, :-1]), return_index=True)
        tails, known = _keys(_without(level, 0)), _keys(level)
        left = np.flatnonzero(np.isin(tails, heads))
        offsets, right = gather(np.append(starts, len(level)), heads.searchsorted(tails[left]))
        level = np.column_stack([level[left[owners(offsets)]], level[right, -1]])
        for column in range(1, level.shape[1] - 1):
            parts = _keys(_without(level, column))
            level = level[known[np.minimum(known.searchsorted(parts), len(known) - 1)] == parts]
        supports = totals(Tree.of(_from_level(level, np.zeros(len(level)))), table)
        level = level[supports >= threshold]
        found.append(_from_level(level, supports[supports >= threshold]))
    return PatternSet.join(found)


@inner
def _join(left, right, temporal, out):
    """Write the ids of `right` that equal one of `left`, or follow one in its sequence. Returns size, support.

    An id has the sequence in its upper half and the element in its lower.
    """
    at = size = support = 0
    for key in right:
        lowest = key >> 32 << 32 if temporal else key
        while at < len(left) and left[at] < lowest:
            at += 1
        if at == len(left):
            break
        if left[at] < key if temporal else left[at] == key:
            support += size == 0 or out[size - 1] >> 32 != key >> 32
            out[size] = key
            size += 1
    return size, support


@kernel
def _spade(ids, starts, singles, pairs, threshold):
    nodes, atoms = [(0, 0, 0, 0)], [(0, ids)][:0]
    for item in np.flatnonzero(singles >= threshold):
        atoms.append((len(nodes), ids[starts[item] : starts[item + 1]]))
        nodes.append((0, 2 * item + 1, 1, singles[item]))
    stack, out = [(atoms, atom) for atom in range(len(atoms))], np.empty_like(ids)
    while stack:
        atoms, atom = stack.pop()
        (node, left), joined = atoms[atom], atoms[:0]
        _, code, length, _ = nodes[node]
        for sibling, right in atoms:
            other = nodes[sibling][1]
            for temporal in range(2):
                new = other >> 1 << 1 | temporal
                allowed = other & 1 == 1 if temporal else other > code and other & 1 == code & 1
                if allowed and (length > 1 or pairs[code >> 1, new] >= threshold):
                    size, support = _join(left, right, temporal, out)
                    if support >= threshold:
                        joined.append((len(nodes), out[:size].copy()))
                        nodes.append((node, new, length + 1, support))
        for atom in range(len(joined)):
            stack.append((joined, atom))
    return np.array(nodes)


def spade(baskets, threshold):
    """Zaki's SPADE: join the id-lists of patterns that share a prefix, one such class at a time."""
    ids = (owners(baskets.offsets) << 32 | baskets.elements)[np.argsort(baskets.items, kind="stable")]
    starts = offsets_of(np.bincount(baskets.items, minlength=baskets.n_items))
    return _from_tree(_spade(ids, starts, *_count_pairs(baskets), threshold))


@inner
def _project(codes, spans, keep):
    """Copy the postfixes `spans[:, 0]:spans[:, 1]`, leaving out the items that are no longer needed."""
    copy, offsets = np.empty((spans[:, 1] - spans[:, 0]).sum(), np.int32), np.zeros(len(spans) + 1, np.int64)
    size = 0
    for postfix in range(len(spans)):
        opens = 0
        for code in codes[spans[postfix, 0] : spans[postfix, 1]]:
            copy[size] = code | opens
            size += keep[code >> 1]
            opens = 0 if keep[code >> 1] else (code | opens) & 1
        offsets[postfix + 1] = size
    return copy, offsets


@inner
def _first_hits(codes, offsets, last, seen, hits):
    """List each extension's first place in each postfix as (code, next row, end). Returns how many.

    `last` is the prefix's last element, which a postfix continues until a code opens another.
    """
    size = 0
    for postfix in range(len(offsets) - 1):
        matched, later = len(last), False
        for row in range(offsets[postfix], offsets[postfix + 1]):
            if codes[row] & 1:
                matched, later = 0, True
            joins = len(last) > 0 and matched == len(last)
            matched += matched < len(last) and codes[row] >> 1 == last[matched]
            for code in range((codes[row] | 1) - joins, (codes[row] | 1) + later):
                if seen[code] != postfix:
                    seen[code] = postfix
                    hits[size, 0], hits[size, 1], hits[size, 2] = code, row + 1, offsets[postfix + 1]
                    size += 1
    return size


@kernel
def _physical(codes, spans, n_items, threshold):
    nodes, hits = [(0, 0, 0, 0)], np.empty((2 * len(codes), 3), np.int32)
    stack = [(0, np.empty(0, np.int64), codes, spans, np.ones(n_items, np.bool_))]
    while stack:
        node, last, source, spans, keep = stack.pop()
        codes, offsets = _project(source, spans, keep)
        size = _first_hits(codes, offsets, last, np.full(2 * n_items, -1, np.int32), hits)
        counts, cursors = np.zeros(2 * n_items, np.int32), np.zeros(2 * n_items, np.int32)
        for hit in range(size):
            counts[hits[hit, 0]] += 1
        frequent, keep, top = np.flatnonzero(counts >= threshold), np.zeros(n_items, np.bool_), 0
        keep[last], spans = True, np.empty((counts[frequent].sum(), 2), np.int32)
        for code in frequent:
            keep[code >> 1], cursors[code], top = True, top, top + counts[code]
            element = np.append(last[: 0 if code & 1 else len(last)], code >> 1)
            keep[element] = True
            stack.append((len(nodes), element, codes, spans[cursors[code] : top], keep))
            nodes.append((node, code, nodes[node][2] + 1, np.int64(counts[code])))
        for hit in range(size):
            code = hits[hit, 0]
            if counts[code] >= threshold:
                spans[cursors[code], 0], spans[cursors[code], 1] = hits[hit, 1], hits[hit, 2]
                cursors[code] += 1
    return np.array(nodes)


def physical(baskets, threshold):
    """Pei et al.'s PrefixSpan, copying each prefix's projected database without its infrequent items."""
    opens = np.diff(baskets.elements, prepend=-1) != 0
    opens[baskets.offsets[:-1]] = True
    spans = np.column_stack([baskets.offsets[:-1], baskets.offsets[1:]]).astype(np.int32)
    return _from_tree(_physical(2 * baskets.items + opens, spans, baskets.n_items, threshold))


def pseudo(baskets, threshold):
    return search(baskets, Search(KIND, threshold))


BASELINES = {"PrefixSpan, physical projection": physical, "SPADE": spade, "GSP": gsp}


def read(folder, threshold):
    with duckdb.connect() as conn:
        columns = conn.execute(
            "SELECT sid::BIGINT, pos::BIGINT, dense_rank() OVER (ORDER BY item)::INTEGER - 1"
            " FROM read_parquet($1) QUALIFY count(DISTINCT sid) OVER (PARTITION BY item) >= $2",
            [str(folder / "events.parquet"), threshold],
        ).fetchnumpy()
    sequence, position, item = columns.values()
    block = Block(sequence, position, item, position[:0])
    return assemble(Rows(iter([block]), len(item)), item.max(initial=0) + 1, KIND)


def main():
    from levelwise import measured

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", metavar="FOLDER:MIN_SUPPORT")
    cases = [case.rpartition(":") for case in parser.parse_args().cases]
    os.environ["PPUM_THREADS"] = "1"
    print("| Case | Miner | Patterns | CPU seconds | Peak MB |\n" + "|---" * 5 + "|")
    for folder, _, support in cases:
        baskets, reference = read(Path(folder), int(support)), None
        for name, miner in {"PrefixSpan, pseudo-projection": pseudo, **BASELINES}.items():
            found, seconds, peak = measured(miner, baskets, int(support))
            print(
                f"| {Path(folder).name} at {support} | {name} | {found.size:,} | {seconds:.3f} | {peak:.0f} |"
            )
            reference = reference or found.ranked()
            if not all(map(np.array_equal, found.ranked(), reference)):
                raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
