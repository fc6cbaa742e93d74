-- PostgreSQL's overrides of ../queries/measure.sql.

-- name: matches
-- Joining and grouping the rows themselves takes twice as long as testing an array for each element. The rows are
-- sorted first, which is done in parallel, since a hash table would reserve room for each element's arrays. An
-- item's lines may repeat, so only the first of each anchor is joined. OFFSET keeps the arrays out of later steps.
WITH ppum_elements AS (
    SELECT {element_key}, array_agg(code) AS codes, array_agg(utility) AS utilities,
           array_agg(code) FILTER (WHERE code IN (SELECT anchor FROM {wanted} AS w)) AS anchors
    FROM (SELECT {element_key}, code, units * unit_profit AS utility FROM ({priced}) AS r ORDER BY {element_order}) AS r
    GROUP BY {element_order} HAVING count(*) >= {least_size}
), ppum_probes AS (
    SELECT *, unnest(anchors) AS anchor, generate_subscripts(anchors, 1) AS place_of_anchor
    FROM ppum_elements WHERE anchors IS NOT NULL
)
SELECT {element_key}, w.pattern, w.step, w.last_step, (
    SELECT CAST(sum(e.utilities[place]) AS BIGINT)
    FROM (SELECT unnest(array_positions(e.codes, code)) AS place FROM (SELECT unnest(w.codes) AS code) AS c) AS p
) AS utility
FROM ppum_probes AS e
JOIN (
    SELECT pattern, step, last_step, anchor, array_agg(code) AS codes FROM {wanted} AS w
    GROUP BY pattern, step, last_step, anchor
) AS w ON e.anchor = w.anchor AND e.codes @> w.codes
WHERE array_position(e.anchors, e.anchor) = e.place_of_anchor
OFFSET 0;
