# Each event carries its transaction's id, and the poller goes only as far as the oldest transaction
# that is still running. Nothing can appear behind its mark. A long transaction anywhere on the server
# delays the poller, but loses it nothing.
isolation all

setup {
  CREATE TABLE event (id serial PRIMARY KEY, made_in xid8 NOT NULL DEFAULT pg_current_xact_id());
  CREATE TABLE handled (id int NOT NULL, made_in xid8 NOT NULL);
  CREATE VIEW ahead AS SELECT * FROM event WHERE made_in > ALL (SELECT made_in FROM handled);
}

session producer copies 2
  setup { BEGIN }
  step emit   { INSERT INTO event DEFAULT VALUES } whole
  step commit { COMMIT }

session poller
  step poll { INSERT INTO handled SELECT * FROM ahead WHERE made_in < pg_snapshot_xmin(pg_current_snapshot()) }
  teardown  { INSERT INTO handled SELECT * FROM ahead }

invariant none_missed empty { SELECT id FROM event EXCEPT SELECT id FROM handled }

expect all succeeds
