-- Adds the window's orders to each store's running totals.
INSERT INTO takings
SELECT store, count(*), sum(cents)
FROM orders JOIN customers ON customers.id = customer_id
WHERE placed_at >= :window_begin AND placed_at < :window_end
GROUP BY store
ON CONFLICT (store) DO UPDATE
SET orders = orders + excluded.orders, cents = cents + excluded.cents;
