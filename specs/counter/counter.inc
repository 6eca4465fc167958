# 100 counters, drawn uniformly or with a few hot ones.
for KEYS in "1..100", "1..100 zipf 1.2"

setup {
  CREATE TABLE counter (id int PRIMARY KEY, n bigint NOT NULL, version int NOT NULL);
  INSERT INTO counter SELECT id, 0, 0 FROM generate_series(1, 100) id;
}

invariant no_increment_lost empty {
  SELECT :succeeded - sum(n) AS increments_lost FROM counter HAVING sum(n) <> :succeeded
}
