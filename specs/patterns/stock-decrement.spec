# Two customers want the last item in stock. The UPDATE carries the condition itself, so whoever
# comes second changes 0 rows and is told that it is sold out.
setup {
  CREATE TABLE stock (item int PRIMARY KEY, available int NOT NULL);
  CREATE TABLE sale (customer int NOT NULL);
  INSERT INTO stock VALUES (1, 1);
}

session customer copies 2
  setup { BEGIN }
  step reserve { UPDATE stock SET available = available - 1 WHERE item = 1 AND available > 0 }
  step buy     { INSERT INTO sale VALUES (:copy) } when { :row_count = 1 }
  step commit  { COMMIT }

invariant sold_once { SELECT count(*) = 1 FROM sale }

expect one reserve affects 0
