-- PostgreSQL's overrides of ../queries/edits.sql.

-- name: in_baskets
-- OFFSET 0 has the few baskets joined before the item dictionary, whose size the planner guesses too low.
SELECT r.*, b.basket, b.frozen FROM ({rows}) AS r JOIN ({baskets}) AS b ON {same_basket} OFFSET 0;
