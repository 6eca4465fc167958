# With asynchronous replication the primary confirms an order that the standby has not received. Then
# the primary dies, and the confirmed order is gone. Replaying it under the same key ends with one
# order, whether or not the first had survived.
standby async
include "failover.inc"

permutation pause replication place failover check replay
expect place succeeds
expect check returns { VALUES (0) }
expect anomaly

permutation place failover check replay
expect check returns { VALUES (1) }
