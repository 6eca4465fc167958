# Two requests read a counter at 10, and each writes 11. One increment is gone, and neither request
# hears of it. Above Read Committed the second writer gets 40001 instead.
isolation all

setup {
  CREATE TABLE counter (id int PRIMARY KEY, hits int NOT NULL);
  INSERT INTO counter VALUES (1, 10);
}

session request copies 2
  setup { BEGIN }
  step read   { SELECT hits FROM counter WHERE id = 1 } into hits
  step write  { UPDATE counter SET hits = :hits + 1 WHERE id = 1 }
  step commit { COMMIT }

invariant every_hit_counts { SELECT hits = 10 + :succeeded FROM counter }

expect at rc: sometimes every_hit_counts breaks
expect at rc: sometimes anomaly "lost update"
expect at rr, ser: sometimes one write fails 40001
