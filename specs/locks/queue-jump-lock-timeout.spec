# The migration sets lock_timeout. It gives up with 55P03 instead of holding up the queue, and the
# visitor's SELECT goes through while the long report is still running.
setup {
  CREATE TABLE product (id int PRIMARY KEY);
  INSERT INTO product VALUES (1);
}

session report
  setup { BEGIN }
  step scan   { SELECT count(*) FROM product }
  step finish { COMMIT }

session migration
  setup { SET lock_timeout = '2s' }
  step alter { ALTER TABLE product ADD COLUMN colour text }

session visitor
  step browse { SELECT * FROM product }

permutation scan alter browse await alter finish
expect alter fails 55P03
expect browse waits for migration
expect browse returns { VALUES (1) }
