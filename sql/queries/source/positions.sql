-- The positions of sequences. Input text: the position as text, compared by bytes.

-- name: distinct
SELECT DISTINCT {text} AS text FROM ({rows}) AS r WHERE {text} IS NOT NULL;

-- name: texts
-- The distinct texts. Times of one width that differ only in minutes and seconds sort rightly among
-- themselves, so the first and the last stand for them all.
SELECT text
FROM (
    SELECT text, min(text) OVER same_hour AS earliest, max(text) OVER same_hour AS latest,
           min(length(text)) OVER same_hour < max(length(text)) OVER same_hour AS is_ragged
    FROM (SELECT DISTINCT {text} AS text FROM ({rows}) AS r WHERE {text} IS NOT NULL) AS texts
    WINDOW same_hour AS (PARTITION BY regexp_replace(text, ':[0-5][0-9]:[0-5][0-9]([.,][0-9]+)?([^:0-9]|$)', {rest}))
) AS hours
WHERE text IN (earliest, latest) OR is_ragged;

-- name: ranks
SELECT text, dense_rank() OVER (ORDER BY {value} ASC) FROM {texts} AS texts;

-- name: ranked
SELECT {columns}, p.place AS pos, r.counted, r.editable
FROM ({rows}) AS r LEFT JOIN {ranks} AS p ON {text} = p.text;

-- name: first
SELECT pos, {keys} FROM ({rows}) AS r WHERE {has_keys} ORDER BY {order} LIMIT {limit};
