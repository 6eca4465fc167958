# Holds no lock between reading and writing. The UPDATE names the version that was read, so it
# changes 0 rows if someone else came first, and the request starts over.
include "counter.inc"

session client copies 2 retry 20 pick key in $(KEYS)
  step read { SELECT n, version FROM counter WHERE id = :key } into n, version
  step swap { UPDATE counter SET n = :n + 1, version = version + 1 WHERE id = :key AND version = :version }
    retry when { :row_count = 0 }

expect sometimes { :client1.attempt = 2 }
expect all client succeeds
