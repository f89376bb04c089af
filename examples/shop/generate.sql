-- Makes the source, shop.db: 50 products, two stores' customers, and their 300,000 orders of 2024.
CREATE TABLE products (id integer PRIMARY KEY, name text);
CREATE TABLE customers (id integer PRIMARY KEY, store integer, name text, updated_at text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, placed_at text, cents integer);

INSERT INTO products SELECT value, 'Product ' || value FROM generate_series(1, 50);

INSERT INTO customers
SELECT value, value % 2 + 1, 'Customer ' || value, datetime('2024-01-01', (value * 4) || ' hours')
FROM generate_series(0, 1999);

-- An order every 105 seconds, from one of the customers who had signed up by then.
INSERT INTO orders
SELECT value, value * 7919 % min(2000, value * 105 / 14400 + 1),
       datetime('2024-01-01', (value * 105) || ' seconds'), 199 + value * 104729 % 9800
FROM generate_series(1, 300000);

CREATE INDEX orders_by_time ON orders (placed_at);
