# With synchronous replication a commit is confirmed only once the standby has it. One that is still
# waiting when the primary dies ends with 08007, so no confirmed order is ever lost. Replaying under
# the same key ends with one order either way.
standby sync
include "failover.inc"

permutation pause replication place failover check replay
expect place waits
expect place fails 08007

permutation pause replay place failover check replay
expect place succeeds
expect check returns { VALUES (1) }
