#include "dpor/projection.h"

struct ProjectionCache {
    const HappensBefore *happens_before;
    GHashTable *prefixes_by_scope; /* digest of a ContextScope to a GPtrArray by session */
};

ProjectionCache *projection_cache_new(const HappensBefore *happens_before) {
    ProjectionCache *cache = g_new(ProjectionCache, 1);
    *cache =
        (ProjectionCache){happens_before, g_hash_table_new_full(nullptr, nullptr, nullptr,
                                                                (GDestroyNotify)g_ptr_array_unref)};
    return cache;
}

void projection_cache_free(ProjectionCache *cache) {
    g_hash_table_unref(cache->prefixes_by_scope);
    g_free(cache);
}

static SessionPrefix *project_session(const HappensBefore *happens_before, int session,
                                      ContextScope scope) {
    const RunRecord *record = happens_before->order.record;
    const int count = run_record_count_session_operations(record, session);
    SessionPrefix *prefixes = g_new0(SessionPrefix, (size_t)count + 1);
    uint64_t committed = 0, uncommitted = 0, nextvals = 0, transaction_locks = 0, session_locks = 0;
    for (int position = 0; position < count; position++) {
        const int index = run_record_get_operation_index(record, session, position);
        const Operation *operation = run_record_get_operation(record, index);
        /* A statement that rechecks a row after a concurrent commit locks it without reporting it,
         * so the commits that an operation followed are part of what it holds. */
        if (context_scope_sees_locks(scope, operation))
            *(operation->lock_set != ALL_RESOURCES && (operation->lock_set & RESOURCE_ADVISORY_LOCK)
                  ? &session_locks
                  : &transaction_locks) +=
                hash_add_integer(hash_add_integer(operation->label, operation->result),
                                 happens_before->commit_digests[index]);
        uncommitted += operation->write_set & scope.data_set ? operation->write_digest : 0;
        nextvals += operation->nextval_set & scope.data_set ? operation->site : 0;
        const bool ends_epoch = operation->is_release &&
                                (transaction_locks || session_locks || uncommitted || nextvals);
        if (ends_epoch) {
            committed += (operation->is_commit ? uncommitted : 0) + nextvals;
            nextvals = 0;
            /* After a partial release, the label identifies the remaining locks and writes. */
            transaction_locks = operation->is_transaction_end || !transaction_locks
                                    ? 0
                                    : transaction_locks + operation->label;
            uncommitted = operation->is_transaction_end || !uncommitted
                              ? 0
                              : hash_add_integer(uncommitted, operation->label);
        }
        prefixes[position + 1] =
            (SessionPrefix){committed, transaction_locks + session_locks,
                            ends_epoch ? position + 1 : prefixes[position].epoch_start, 0};
    }
    for (int i = count; i >= 0; i--)
        prefixes[i].epoch_end = i < count && prefixes[i + 1].epoch_start == prefixes[i].epoch_start
                                    ? prefixes[i + 1].epoch_end
                                    : i;
    return prefixes;
}

SessionPrefix *const *projection_cache_get_prefixes(ProjectionCache *cache, ContextScope scope) {
    void *key = GSIZE_TO_POINTER(
        hash_add_integer(hash_add_integer(scope.sees_table_locks, scope.data_set), scope.lock_set));
    GPtrArray *sessions = g_hash_table_lookup(cache->prefixes_by_scope, key);
    if (!sessions) {
        sessions = g_ptr_array_new_with_free_func(g_free);
        for (int session = 0; session < cache->happens_before->order.record->session_count;
             session++)
            g_ptr_array_add(sessions, project_session(cache->happens_before, session, scope));
        g_hash_table_insert(cache->prefixes_by_scope, key, sessions);
    }
    return (SessionPrefix *const *)sessions->pdata;
}
