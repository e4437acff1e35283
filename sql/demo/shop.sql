-- The tutorial's shop. It runs on both engines.
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, status TEXT NOT NULL, total INTEGER, placed_at TEXT NOT NULL);
CREATE TABLE payments (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders (id), cents INTEGER NOT NULL);

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
INSERT INTO customers SELECT i, 'customer' || i || '@example.com' FROM n;

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
INSERT INTO orders
SELECT i, i % 40 + 1, CASE i % 4 WHEN 0 THEN 'new' WHEN 1 THEN 'shipped' ELSE 'paid' END, i * 150, CURRENT_TIMESTAMP FROM n;

INSERT INTO payments SELECT id, id, total FROM orders WHERE status <> 'new';
