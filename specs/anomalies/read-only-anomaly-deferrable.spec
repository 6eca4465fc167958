# The auditor declares the transaction READ ONLY DEFERRABLE. Instead of costing anyone a 40001, the
# audit waits until its snapshot is safe.
isolation ser

include "day-book.inc"

session auditor
  setup { BEGIN READ ONLY DEFERRABLE }
  step audit  { SELECT open_day, (SELECT count(*) FROM sale WHERE day = 1) AS sales FROM calendar }
  step finish { COMMIT }

expect sometimes audit waits for till
expect all succeeds
