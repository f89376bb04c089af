SELECT * FROM stg_customers
