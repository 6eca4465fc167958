/* What each prefix of each session's operations contributes to the context of another session's
 * operation, projected on the resources that this operation can touch. */
#pragma once

#include "dpor/happens_before.h"

/* The resources whose committed contents and whose locks an operation can observe. */
typedef struct {
    ResourceSet data_set, lock_set;
    bool sees_table_locks; /* even a plain read waits for those */
} ContextScope;

/* The state of one session after some count of its operations. */
typedef struct {
    uint64_t
        data_digest; /* of its committed writes; the sum over all sessions gives the contents */
    uint64_t lock_digest; /* of the operations whose locks it may hold; 0 for none */
    /* The range of counts with no commit or release in between. Locks only grow within it. */
    int epoch_start, epoch_end;
} SessionPrefix;

typedef struct ProjectionCache ProjectionCache;

/* Borrows `happens_before`. */
ProjectionCache *projection_cache_new(const HappensBefore *happens_before);
void projection_cache_free(ProjectionCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProjectionCache, projection_cache_free)

/* Returns, for each session, a borrowed array with an entry for each count from 0 to all of its
 * operations. */
SessionPrefix *const *projection_cache_get_prefixes(ProjectionCache *cache, ContextScope scope);

/* Returns true if the locks of `holder` can affect an operation with this scope. */
static inline bool context_scope_sees_locks(ContextScope scope, const Operation *holder) {
    return scope.lock_set == ALL_RESOURCES
               ? holder->access_set != 0
               : (holder->lock_set & scope.lock_set) ||
                     (scope.sees_table_locks && holder->lock_set == ALL_RESOURCES);
}

/* Returns the scope of what `operation` observes at the moment at which it runs. */
static inline ContextScope operation_get_scope(const Operation *operation) {
    return operation->lock_set ? (ContextScope){operation->access_set, operation->access_set, true}
                               : (ContextScope){operation->read_set, 0, operation->access_set != 0};
}
