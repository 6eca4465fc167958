# Lets the UPDATE do the adding. A second request waits for the row and then adds to the new value,
# so nothing is lost and nothing has to be retried.
include "counter.inc"

session client copies 2 pick key in $(KEYS)
  setup { BEGIN }
  step add    { UPDATE counter SET n = n + 1 WHERE id = :key }
  step commit { COMMIT }

expect sometimes one add waits
expect all client succeeds
