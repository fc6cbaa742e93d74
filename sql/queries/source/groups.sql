-- The member itemsets of group secrets. A term is a group or an item, and has a place in its secret, from 0.

-- name: rolled_up
-- Input codes: an item's code as member, and each code that stands for it. Output: as much of priced as measuring needs.
SELECT {element_key}, c.code, r.units, r.unit_profit FROM ({priced}) AS r JOIN {codes} AS c ON c.member = r.code;

-- name: members
-- Input wanted: secret, place and code, for each member of each term. All the secrets have one length.
-- Output: a row for each stratum in which a member itemset occurs. The itemsets are numbered from 0.
WITH ppum_terms AS MATERIALIZED (
    SELECT {keys}, w.secret, w.place, r.code, CAST(sum(units * unit_profit) AS BIGINT) AS utility,
           CAST(sum(greatest(units * unit_profit, 0)) AS BIGINT) AS reach
    FROM ({priced}) AS r JOIN {wanted} AS w ON w.code = r.code
    GROUP BY {keys}, w.secret, w.place, r.code
), ppum_held AS MATERIALIZED (
    SELECT p.* FROM ppum_terms AS p
    JOIN (
        SELECT {keys}, secret FROM (SELECT DISTINCT {keys}, secret, place FROM ppum_terms) AS t
        GROUP BY {keys}, secret HAVING count(*) = {length}
    ) AS h ON {same_basket} AND h.secret = p.secret
)
SELECT dense_rank() OVER (ORDER BY secret ASC, {codes}) - 1 AS member, stratum,
       CAST(sum(figure) AS BIGINT) AS figure, CAST(sum(reach) AS BIGINT) AS reach, count(*) AS support,
       secret, {codes}
FROM (
    SELECT p0.secret, {named}, CAST({stratum} AS BIGINT) AS stratum, {figure} AS figure, {reach} AS reach
    FROM ppum_held AS p0 {joins} WHERE p0.place = 0
) AS o
GROUP BY secret, {codes}, stratum;

-- name: further
JOIN ppum_held AS {alias} ON {same_basket} AND {alias}.secret = p0.secret AND {alias}.place = {place}

-- name: in_strata
JOIN {strata} AS s ON {same_basket}
