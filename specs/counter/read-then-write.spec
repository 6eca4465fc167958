# Reads the counter, adds one in the application, and writes the sum back. At Read Committed two
# requests can read the same value, and one increment is lost. Under `pgweave stress` this fails and
# says how many were.
include "counter.inc"

session client copies 2 pick key in $(KEYS)
  setup { BEGIN }
  step read   { SELECT n FROM counter WHERE id = :key } into n
  step write  { UPDATE counter SET n = :n + 1 WHERE id = :key }
  step commit { COMMIT }

permutation read1 read2 write1 commit1 write2 commit2
expect no_increment_lost breaks if { :client1.key = :client2.key }
