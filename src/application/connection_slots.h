/* Assigns deterministic indexes to an application's connections. A connection pool may return any
 * connection, so a trace records slot indexes instead of connection ids. A connection takes the
 * lowest free slot, and keeps it only while it has an open transaction or a session-level advisory
 * lock.
 *
 * Every `slots` parameter is a GArray of ConnectionSlot that the caller owns. */
#pragma once

#include "base/base.h"

typedef struct {
    unsigned connection_id; /* the result of proxy_connection_get_id() */
    /* True if an open transaction contains a statement that is not driver-internal. */
    bool is_in_transaction;
    bool has_written, has_changed_schema; /* in the open transaction */
    bool may_hold_locks;                  /* true if the connection may hold advisory locks */
} ConnectionSlot;

/* Returns the index of the slot that `connection_id` occupies, or else of the lowest free slot,
 * which is initialized for `connection_id`. */
guint connection_slots_acquire_index(GArray *slots, unsigned connection_id);
/* Returns the slot at that index. The pointer is valid until `slots` grows. */
ConnectionSlot *connection_slots_acquire(GArray *slots, unsigned connection_id);
/* Returns a slot in which each flag is the logical OR of that flag over `slots`. */
ConnectionSlot connection_slots_merge_flags(const GArray *slots);
