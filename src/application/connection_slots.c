#include "application/connection_slots.h"

static bool is_slot_in_use(const ConnectionSlot *slot) {
    return slot->is_in_transaction || slot->may_hold_locks;
}

guint connection_slots_acquire_index(GArray *slots, unsigned connection_id) {
    guint lowest_free_index = slots->len;
    EACH_ITEM (const ConnectionSlot, slot, slots) {
        if (is_slot_in_use(slot) && slot->connection_id == connection_id)
            return slot_index;
        lowest_free_index =
            is_slot_in_use(slot) ? lowest_free_index : MIN(lowest_free_index, slot_index);
    }
    g_array_set_size(slots, MAX(slots->len, lowest_free_index + 1));
    g_array_index(slots, ConnectionSlot, lowest_free_index) =
        (ConnectionSlot){.connection_id = connection_id};
    return lowest_free_index;
}

ConnectionSlot *connection_slots_acquire(GArray *slots, unsigned connection_id) {
    const guint index = connection_slots_acquire_index(slots, connection_id);
    return &g_array_index(slots, ConnectionSlot, index);
}

ConnectionSlot connection_slots_merge_flags(const GArray *slots) {
    ConnectionSlot merged = {0};
    EACH_ITEM (const ConnectionSlot, slot, slots) {
        merged.is_in_transaction |= slot->is_in_transaction;
        merged.has_written |= slot->has_written;
        merged.has_changed_schema |= slot->has_changed_schema;
        merged.may_hold_locks |= slot->may_hold_locks;
    }
    return merged;
}
