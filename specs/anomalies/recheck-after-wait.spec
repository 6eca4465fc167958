# Two players have 9 and 10 points, and a bonus adds one to both. Before and after it somebody has
# 10, yet at Read Committed a statement that had to wait finds nobody: it checks its WHERE again on
# the new version of the row it waited for, and does not look for other rows.
isolation all
for FIND in "DELETE FROM score WHERE points = 10", "SELECT player FROM score WHERE points = 10 FOR UPDATE"

setup {
  CREATE TABLE score (player int PRIMARY KEY, points int NOT NULL);
  INSERT INTO score VALUES (1, 9), (2, 10);
}

session bonus
  setup { BEGIN }
  step add    { UPDATE score SET points = points + 1 }
  step commit { COMMIT }

session judge
  step find { $(FIND) }

expect at rc: sometimes find affects 0
expect at rc: sometimes anomaly
expect at rr, ser: sometimes find fails 40001
expect at rr, ser: never find affects 0
