-- Inserts, indexes, joins and sorts rows in memory.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note TEXT);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO customers SELECT i, printf('customer-%x', i * 2654435761 % 1000003), i % 17 FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
INSERT INTO orders SELECT i, i * 7919 % 20000 + 1, i * 104729 % 997, hex(i * 31 % 65521) FROM n;

CREATE INDEX orders_by_customer ON orders (customer);
CREATE INDEX orders_by_note ON orders (note);

SELECT region, count(*), sum(amount), max(name)
FROM orders JOIN customers ON customers.id = customer GROUP BY region ORDER BY region;

SELECT note, sum(amount) AS total FROM orders WHERE note LIKE '%35%'
GROUP BY note ORDER BY total DESC, note LIMIT 10;
