-- Sorting baskets into strata, and measuring each. Input strata: the basket key, and stratum.

-- name: month
substr({text}, 1, 7)

-- name: labelled
-- Output: the basket key, its least label, and whether its lines have several.
SELECT {keys}, nullif(min(label), '') AS label, min(label) <> max(label) AS straddles
FROM (
    SELECT {keys}, CAST({label} AS TEXT) COLLATE "C" AS label
    FROM (SELECT DISTINCT {keys}, period FROM ({rows}) AS r WHERE {has_keys}) AS r
) AS r
GROUP BY {keys};

-- name: label_counts
SELECT count(*), count(*) FILTER (WHERE straddles), count(DISTINCT label) FROM {labelled} AS b;

-- name: never_left
SELECT {keys}, label, CAST(0 AS BIGINT) AS run_id FROM {labelled} AS b;

-- name: first_left
-- Adds the run that first handed each basket over, or 0.
SELECT {own_keys}, b.label, coalesce(min(f.run_id), 0) AS run_id
FROM {labelled} AS b
LEFT JOIN (
    SELECT run_id, {keys} FROM ppum.handed_baskets AS h WHERE run_id IN (SELECT run_id FROM {runs} AS runs)
) AS f ON {same_basket}
GROUP BY {own_keys}, b.label;

-- name: strata
SELECT label, run_id, count(*) FROM {baskets} AS b GROUP BY label, run_id;

-- name: numbered
SELECT {keys}, n.stratum
FROM {baskets} AS b JOIN {numbers} AS n ON coalesce(b.label, '') = n.label AND b.run_id = n.run_id;

-- name: count_handed
SELECT count(*) FROM ppum.handed_baskets WHERE run_id IN (SELECT run_id FROM {runs} AS runs);

-- name: figures
SELECT s.stratum, r.pattern, sum(r.utility), count(*)
FROM ({occurrences}) AS r JOIN {strata} AS s ON {same_basket} GROUP BY s.stratum, r.pattern;

-- name: sizes
SELECT s.stratum, count(*), sum(r.utility)
FROM (SELECT {keys}, sum(units * unit_profit) AS utility FROM ({priced}) AS r GROUP BY {keys}) AS r
JOIN {strata} AS s ON {same_basket} GROUP BY s.stratum;

-- name: baskets
SELECT s.stratum, count(*)
FROM (SELECT DISTINCT {keys} FROM ({rows}) AS r WHERE counted) AS r JOIN {strata} AS s ON {same_basket}
GROUP BY s.stratum;

-- name: of_lines
SELECT r.place, s.stratum
FROM (
    SELECT {keys}, row_number() OVER (ORDER BY basket ASC) - 1 AS place
    FROM (SELECT DISTINCT {keys}, basket FROM {lines} AS l) AS l
) AS r
JOIN {strata} AS s ON {same_basket};

-- name: rows
SELECT {columns}, r.counted, s.stratum FROM ({rows}) AS r JOIN {strata} AS s ON {same_basket}
WHERE r.counted AND s.stratum IN ({chosen});

-- name: among
SELECT * FROM ({rows}) AS r WHERE stratum IN ({chosen});
