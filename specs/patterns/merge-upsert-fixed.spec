# INSERT ... ON CONFLICT asks the index instead of the snapshot. At Read Committed the second visitor
# waits and then updates the first one's row.
isolation all

setup { CREATE TABLE visits (page text PRIMARY KEY, total int NOT NULL) }

session visitor copies 2
  setup { BEGIN }
  step count  { INSERT INTO visits VALUES ('home', 1) ON CONFLICT (page) DO UPDATE SET total = visits.total + 1 }
  step commit { COMMIT }

invariant all_counted { SELECT total = :succeeded FROM visits }

expect at rc: all visitor succeeds
expect at rr, ser: sometimes one count fails 40001
