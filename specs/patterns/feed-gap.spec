# A poller remembers the highest event id that it has handled. Ids are drawn at INSERT but appear at
# COMMIT, so it can see event 2 before event 1, move its mark past both, and never handle event 1.
# Serializable does not help, because sequences stand outside transactions.
isolation all

setup {
  CREATE TABLE event (id serial PRIMARY KEY);
  CREATE TABLE handled (id int NOT NULL);
}

session producer copies 2
  setup { BEGIN }
  step emit   { INSERT INTO event DEFAULT VALUES }
  step commit { COMMIT }

session poller
  step poll { INSERT INTO handled SELECT id FROM event WHERE id > (SELECT coalesce(max(id), 0) FROM handled) }
  teardown  { INSERT INTO handled SELECT id FROM event WHERE id > (SELECT coalesce(max(id), 0) FROM handled) }

invariant none_missed empty { SELECT id FROM event EXCEPT SELECT id FROM handled }

expect sometimes none_missed breaks
