SELECT id, trim(name) AS name, city
FROM raw_customers
