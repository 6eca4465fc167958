# Which table lock does a statement take? One session holds the table exclusively, the statement
# waits for it, and a third session reads from pg_locks what it asked for.
for STATEMENT, MODE in
  ("SELECT * FROM thing", "AccessShareLock"),
  ("SELECT * FROM thing FOR UPDATE", "RowShareLock"),
  ("INSERT INTO thing VALUES (1)", "RowExclusiveLock"),
  ("UPDATE thing SET id = 2", "RowExclusiveLock"),
  ("DELETE FROM thing", "RowExclusiveLock"),
  ("CREATE INDEX CONCURRENTLY ON thing (id)", "ShareUpdateExclusiveLock"),
  ("CREATE INDEX ON thing (id)", "ShareLock"),
  ("ALTER TABLE thing ADD COLUMN note text", "AccessExclusiveLock"),
  ("TRUNCATE thing", "AccessExclusiveLock")

setup { CREATE TABLE thing (id int) }

session holder
  setup { BEGIN }
  step hold    { LOCK thing IN ACCESS EXCLUSIVE MODE }
  step release { COMMIT }

session subject
  step try { $(STATEMENT) }

session observer
  step look { SELECT mode FROM pg_locks WHERE pid = :subject.pid AND NOT granted }

allow anomaly
permutation hold try look release
expect look returns { VALUES ('$(MODE)') }
