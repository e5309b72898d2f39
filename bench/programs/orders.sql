-- Fills, indexes, joins and updates two tables, with text built along the way.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, town TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, details TEXT);
INSERT INTO customers SELECT value, printf('customer %d', value), 'town ' || value % 97
  FROM generate_series(1, 20000);
INSERT INTO orders SELECT value, value * 7919 % 20000, json_object('item', hex(value), 'count', value % 9)
  FROM generate_series(1, 100000);
CREATE INDEX orders_by_customer ON orders (customer);
SELECT town, sum(json_extract(details, '$.count')), length(group_concat(upper(name)))
  FROM orders JOIN customers ON customers.id = customer GROUP BY town;
UPDATE orders SET details = replace(details, 'item', 'article') WHERE id % 3 = 0;
