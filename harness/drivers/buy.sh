#!/bin/sh
# Sells an item through psql. The argument is a locking clause, or empty.
psql -XAtq -v ON_ERROR_STOP=1 -v lock="$1" <<'SQL'
BEGIN;
SELECT quantity > 0 AS available, quantity FROM stock WHERE id = 1 :lock \gset
\if :available
  UPDATE stock SET quantity = :quantity - 1 WHERE id = 1;
  INSERT INTO sale (item) VALUES (1);
  \echo sold
\else
  \echo sold out
\endif
COMMIT;
SQL
