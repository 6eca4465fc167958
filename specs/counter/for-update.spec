# Locks the row as it reads it. The application can then compute whatever it likes, because a second
# request waits at its own read and gets the new value.
include "counter.inc"

session client copies 2 pick key in $(KEYS)
  setup { BEGIN }
  step read   { SELECT n FROM counter WHERE id = :key FOR UPDATE } into n
  step write  { UPDATE counter SET n = :n + 1 WHERE id = :key }
  step commit { COMMIT }

expect sometimes one read waits
expect all client succeeds
