SELECT id, customer_id, placed_at AS sold_at, status, cents
FROM raw_orders
WHERE status <> 'cancelled'
