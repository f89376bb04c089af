CREATE TABLE customers (id integer PRIMARY KEY, store integer, name text);

-- No key: a window that was loaded twice would show in the totals.
CREATE TABLE orders (id integer, customer_id integer, placed_at text, cents integer);
CREATE INDEX orders_by_time ON orders (placed_at);

CREATE TABLE takings (store integer PRIMARY KEY, orders integer, cents integer);
