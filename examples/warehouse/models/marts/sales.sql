SELECT *
FROM stg_orders
WHERE sold_at >= :window_begin AND sold_at < :window_end
