CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
INSERT INTO customers VALUES (1, ' Customer 1', 'Oslo'), (2, 'Customer 2', 'Rome'), (3, 'Customer 3', 'Rome');

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, placed_at TEXT, status TEXT, cents INTEGER);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 200)
INSERT INTO orders
SELECT n, n % 3 + 1, datetime('2024-01-01', (n * 6) || ' hours'),
       CASE n % 10 WHEN 0 THEN 'cancelled' WHEN 1 THEN 'open' ELSE 'paid' END, n * 37 % 5000
FROM numbers;
