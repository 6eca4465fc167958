# A long report holds ACCESS SHARE on a table, and an ALTER TABLE waits for it. Now even a plain
# SELECT waits, behind the ALTER, and the site stalls. Only the report's own UPDATE jumps the queue,
# because the ALTER is waiting for the report anyway.
setup {
  CREATE TABLE product (id int PRIMARY KEY, views int NOT NULL);
  INSERT INTO product VALUES (1, 0);
}

session report
  setup { BEGIN }
  step scan   { SELECT count(*) FROM product }
  step note   { UPDATE product SET views = views + 1 }
  step finish { COMMIT }

session migration
  step alter { ALTER TABLE product ADD COLUMN colour text }

session visitor
  step browse { SELECT id FROM product }

permutation scan alter browse note finish
expect alter waits for report
expect browse waits for migration
expect never browse waits for report
expect never note waits
