# The plain read and write, unchanged, but at Serializable and with a retry. The request that would
# have lost an update gets 40001 and starts over.
isolation ser
include "counter.inc"

session client copies 2 retry 20 pick key in $(KEYS)
  setup { BEGIN }
  step read   { SELECT n FROM counter WHERE id = :key } into n
  step write  { UPDATE counter SET n = :n + 1 WHERE id = :key }
  step commit { COMMIT }

expect sometimes one client fails 40001
