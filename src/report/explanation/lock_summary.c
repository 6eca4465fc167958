#include "report/explanation/lock_summary.h"

constexpr int MAX_LISTED_OBJECT_COUNT = 20;

/* The groups of locked objects, in the order in which they are listed. */
typedef enum : uint8_t {
    LOCK_SORT_GROUP_CONTENDED,
    LOCK_SORT_GROUP_ROW,
    LOCK_SORT_GROUP_OTHER,
    LOCK_SORT_GROUP_COUNT
} LockSortGroup;

/* Returns the group of `lock`. A session blocked on a row waits for "the transaction that holds"
 * the row, so a row lock is contended if its object name is a suffix of a requested lock's object
 * name. */
static LockSortGroup get_lock_sort_group(const GPtrArray *ungranted_locks, const LockRecord *lock) {
    EACH (const LockRecord, other, ungranted_locks)
        if (g_str_equal(other->object, lock->object) ||
            (lock->kind == LOCK_ON_ROW && g_str_has_suffix(other->object, lock->object)))
            return LOCK_SORT_GROUP_CONTENDED;
    return lock->kind == LOCK_ON_ROW ? LOCK_SORT_GROUP_ROW : LOCK_SORT_GROUP_OTHER;
}

static void append_object_locks(GPtrArray *lines, const Trace *trace, const GPtrArray *locks,
                                const char *object, TextStyle style) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (int granted = 1; granted >= 0; granted--)
        EACH (const LockRecord, lock, locks) {
            if (lock->is_granted != granted || !g_str_equal(lock->object, object))
                continue;
            const char *name = trace_get_session(trace, lock->session)->name;
            g_ptr_array_add(
                parts,
                lock->kind == LOCK_ON_ROW_WAIT_QUEUE
                    ? g_strdup_printf("%s is %s (%s)", name,
                                      granted ? "first in line" : "further back", lock->mode)
                    : g_strdup_printf("%s %s %s", name, granted ? "holds" : "wants", lock->mode));
        }
    g_autofree char *queue = join_strings(parts, ", ");
    styled_lines_append(lines, style, "%s: %s", object, queue);
}

void styled_lines_append_locks(GPtrArray *lines, const Trace *trace, const TimelineEntry *entry) {
    if (!entry->locks) {
        styled_lines_append(lines, TEXT_STYLE_DIM,
                            "The locks could not be read in a second run of this schedule.");
        return;
    }
    if (entry->lock_snapshot_entry_number != entry->number)
        styled_lines_append(lines, TEXT_STYLE_DIM, "(as the server came to rest, after step %d)",
                            entry->lock_snapshot_entry_number);
    g_autoptr(GPtrArray) ungranted_locks = g_ptr_array_new();
    EACH (LockRecord, lock, entry->locks)
        if (!lock->is_granted)
            g_ptr_array_add(ungranted_locks, lock);
    g_autoptr(GHashTable) objects = g_hash_table_new(g_str_hash, g_str_equal);
    guint listed_count = 0;
    for (LockSortGroup group = LOCK_SORT_GROUP_CONTENDED; group < LOCK_SORT_GROUP_COUNT; group++)
        EACH (const LockRecord, lock, entry->locks)
            if (lock->kind != LOCK_ON_OWN_TRANSACTION &&
                get_lock_sort_group(ungranted_locks, lock) == group &&
                g_hash_table_add(objects, lock->object) &&
                (group == LOCK_SORT_GROUP_CONTENDED || listed_count < MAX_LISTED_OBJECT_COUNT)) {
                append_object_locks(lines, trace, entry->locks, lock->object,
                                    group == LOCK_SORT_GROUP_CONTENDED ? TEXT_STYLE_WARNING
                                                                       : TEXT_STYLE_DIM);
                listed_count++;
            }
    if (g_hash_table_size(objects) > listed_count)
        styled_lines_append(lines, TEXT_STYLE_DIM, "(%u more, which nobody waits for)",
                            g_hash_table_size(objects) - listed_count);
    if (!listed_count)
        styled_lines_append(lines, TEXT_STYLE_DIM, "No locks are held.");
}
