-- The utility and support of given patterns, by SQL alone. An itemset is a pattern of one step, and a basket
-- is one element.

-- name: matches
-- Input wanted: a row per item of each step, with the step's size and its rarest item as anchor.
-- Output: the elements that hold all items of a step, with their utility there.
-- Only the elements that hold an anchor are grouped, which are few.
WITH ppum_lines AS MATERIALIZED (
    SELECT {element_key}, code, units * unit_profit AS utility FROM ({priced}) AS r
), ppum_probes AS MATERIALIZED (
    SELECT {element_key}, w.pattern, w.step, w.last_step, w.size, w.code
    FROM (
        SELECT DISTINCT {element_key}, code FROM ppum_lines WHERE code IN (SELECT anchor FROM {wanted} AS w)
    ) AS c
    JOIN {wanted} AS w ON c.code = w.anchor
)
SELECT {element_key}, pattern, step, last_step, CAST(sum(utility) AS BIGINT) AS utility
FROM (
    SELECT {probe_key}, p.pattern, p.step, p.last_step, p.size, CAST(sum(c.utility) AS BIGINT) AS utility
    FROM ppum_probes AS p JOIN ppum_lines AS c ON {same_element} AND c.code = p.code
    GROUP BY {probe_key}, p.pattern, p.step, p.last_step, p.size, p.code
) AS purchases
GROUP BY {element_key}, pattern, step, last_step, size
HAVING count(*) = size;

-- name: chain
-- Adds to each match of one step the best match of the step before at an earlier position, or NULL if
-- there is none. At equal positions the later step sorts first, so it cannot see the earlier one.
SELECT {element_key}, pattern, step, last_step,
       utility + CASE WHEN step = {step} THEN max(CASE WHEN step = {step} - 1 THEN utility END) OVER (
           PARTITION BY pattern, {keys} ORDER BY {position}, step DESC ROWS UNBOUNDED PRECEDING
       ) ELSE 0 END AS utility
FROM ({matches}) AS m
WHERE utility IS NOT NULL AND (step >= {step} - 1 OR step = last_step);

-- name: occurrences
-- Output: each basket that holds a pattern, with the utility of its best occurrence.
SELECT {keys}, pattern, max(utility) AS utility
FROM ({matches}) AS m WHERE step = last_step AND utility IS NOT NULL
GROUP BY {keys}, pattern;

-- name: totals
SELECT pattern, sum(utility), count(*) FROM ({occurrences}) AS o GROUP BY pattern;

-- name: total_utility
SELECT coalesce(sum(units * unit_profit), 0) FROM ({priced}) AS r;

-- name: given
-- A table of patterns. Output: the pattern's number; then the element's and the item, or arrays of them.
SELECT dense_rank() OVER (ORDER BY {pattern}), {element}, {item}, {has_nulls}
FROM {table} AS t ORDER BY 1 ASC LIMIT {limit};

-- name: element_number
dense_rank() OVER (ORDER BY {position})
