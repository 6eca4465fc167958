#include "analysis/statement_registry.h"

#include <pthread.h>

typedef struct {
    GPtrArray *statements;
    GHashTable *statement_keys, *scheduling_hints;
} StatementRegistryEntry;

struct StatementRegistry {
    pthread_mutex_t mutex;
    GHashTable *entries_by_spec; /* Maps each Spec to its StatementRegistryEntry. */
};

static void registry_entry_free(void *data) {
    StatementRegistryEntry *entry = data;
    g_ptr_array_unref(entry->statements);
    g_hash_table_unref(entry->statement_keys);
    g_hash_table_unref(entry->scheduling_hints);
    g_free(entry);
}

StatementRegistry *statement_registry_new(void) {
    StatementRegistry *registry = g_new(StatementRegistry, 1);
    *registry =
        (StatementRegistry){PTHREAD_MUTEX_INITIALIZER,
                            g_hash_table_new_full(nullptr, nullptr, nullptr, registry_entry_free)};
    return registry;
}

void statement_registry_free(StatementRegistry *registry) {
    g_hash_table_unref(registry->entries_by_spec);
    g_free(registry);
}

/* Returns the entry of `spec` with `registry->mutex` locked. The caller unlocks the mutex. */
static StatementRegistryEntry *lock_entry(StatementRegistry *registry, const Spec *spec) {
    pthread_mutex_lock(&registry->mutex);
    StatementRegistryEntry *entry = g_hash_table_lookup(registry->entries_by_spec, spec);
    if (!entry) {
        entry = g_new(StatementRegistryEntry, 1);
        *entry = (StatementRegistryEntry){g_ptr_array_new_with_free_func(g_free),
                                          g_hash_table_new(nullptr, nullptr),
                                          g_hash_table_new(nullptr, nullptr)};
        g_hash_table_insert(registry->entries_by_spec, (Spec *)spec, entry);
    }
    return entry;
}

void statement_registry_add_sql(StatementRegistry *registry, const Spec *spec, uint64_t key,
                                const char *sql) {
    const StatementRegistryEntry *entry = lock_entry(registry, spec);
    if (g_hash_table_add(entry->statement_keys, GSIZE_TO_POINTER(key)))
        g_ptr_array_add(entry->statements, g_strdup(sql));
    pthread_mutex_unlock(&registry->mutex);
}

void statement_registry_read_new_sql(StatementRegistry *registry, const Spec *spec,
                                     GPtrArray *statements) {
    const StatementRegistryEntry *entry = lock_entry(registry, spec);
    while (statements->len < entry->statements->len)
        g_ptr_array_add(statements, entry->statements->pdata[statements->len]);
    pthread_mutex_unlock(&registry->mutex);
}

void statement_registry_add_hint(StatementRegistry *registry, const Spec *spec, uint64_t hint_key) {
    g_hash_table_add(lock_entry(registry, spec)->scheduling_hints, GSIZE_TO_POINTER(hint_key));
    pthread_mutex_unlock(&registry->mutex);
}

bool statement_registry_has_hint(StatementRegistry *registry, const Spec *spec, uint64_t hint_key) {
    const bool has_hint = g_hash_table_contains(lock_entry(registry, spec)->scheduling_hints,
                                                GSIZE_TO_POINTER(hint_key));
    pthread_mutex_unlock(&registry->mutex);
    return has_hint;
}

guint statement_registry_count_hints(StatementRegistry *registry, const Spec *spec) {
    const guint count = g_hash_table_size(lock_entry(registry, spec)->scheduling_hints);
    pthread_mutex_unlock(&registry->mutex);
    return count;
}

guint statement_registry_get_size(StatementRegistry *registry, const Spec *spec) {
    const StatementRegistryEntry *entry = lock_entry(registry, spec);
    const guint size = entry->statements->len + g_hash_table_size(entry->scheduling_hints);
    pthread_mutex_unlock(&registry->mutex);
    return size;
}
