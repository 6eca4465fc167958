#include "application/determinism_log.h"

constexpr int MAX_LOG_KEY_COUNT = 200000;

struct DeterminismLog {
    GHashTable *actions_by_key;   /* maps either digest of a key to an interned action */
    GHashTable *interned_actions; /* owns each distinct ApplicationAction, keyed by its digest */
    GStringChunk *sql_strings;
};

DeterminismLog *determinism_log_new(void) {
    DeterminismLog *log = g_new(DeterminismLog, 1);
    *log = (DeterminismLog){g_hash_table_new(nullptr, nullptr),
                            g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
                            g_string_chunk_new(1024)};
    return log;
}

void determinism_log_free(DeterminismLog *log) {
    g_hash_table_unref(log->actions_by_key);
    g_hash_table_unref(log->interned_actions);
    g_string_chunk_free(log->sql_strings);
    g_free(log);
}

const ApplicationAction *determinism_log_find_action(const DeterminismLog *log,
                                                     DeterminismKey key) {
    const ApplicationAction *action =
        g_hash_table_lookup(log->actions_by_key, GSIZE_TO_POINTER(key.schedule_digest));
    return action ? action
                  : g_hash_table_lookup(log->actions_by_key, GSIZE_TO_POINTER(key.reply_digest));
}

void determinism_log_record_action(DeterminismLog *log, DeterminismKey key,
                                   const ApplicationAction *action) {
    void *action_digest = GSIZE_TO_POINTER(hash_add_integer(
        hash_add_integer(action->fingerprint, action->kind), action->concurrent_statement_count));
    ApplicationAction *interned_action = g_hash_table_lookup(log->interned_actions, action_digest);
    if (!interned_action) {
        g_hash_table_insert(log->interned_actions, action_digest,
                            interned_action = g_memdup2(action, sizeof *action));
        interned_action->sql =
            action->sql ? g_string_chunk_insert(log->sql_strings, action->sql) : nullptr;
    }
    if (g_hash_table_size(log->actions_by_key) > MAX_LOG_KEY_COUNT)
        g_hash_table_remove_all(log->actions_by_key);
    const uint64_t digests[] = {key.reply_digest, key.schedule_digest};
    for (size_t i = 0; i < G_N_ELEMENTS(digests); i++)
        if (digests[i])
            g_hash_table_insert(log->actions_by_key, GSIZE_TO_POINTER(digests[i]), interned_action);
}
