# VACUUM and ANALYZE take SHARE UPDATE EXCLUSIVE: they let reads and writes go on, but wait for an
# index build and for each other. Here they wait for a SHARE lock, and pg_locks shows their request.
for STATEMENT in "VACUUM thing", "ANALYZE thing"

setup { CREATE TABLE thing (id int) }

session holder
  setup { BEGIN }
  step hold    { LOCK thing IN SHARE MODE }
  step release { COMMIT }

session subject
  step try { $(STATEMENT) }

session observer
  step look { SELECT mode FROM pg_locks WHERE pid = :subject.pid AND NOT granted }

allow anomaly
permutation hold try look release
expect look returns { VALUES ('ShareUpdateExclusiveLock') }
