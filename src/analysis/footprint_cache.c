#include "analysis/footprint_cache.h"

#include "instrument/rewrite.h"

constexpr int MAX_CACHE_ENTRY_COUNT = 20000;

typedef struct {
    const Footprint *footprint;
    GArray *candidates; /* the input of narrowing; nullptr if `footprint` is already narrowed */
} FootprintCacheEntry;

struct FootprintCache {
    CatalogCache *catalog;
    Narrower *narrower;
    GHashTable *entries_by_digest; /* digest of a request to its FootprintCacheEntry */
};

static void cache_entry_free(void *data) {
    FootprintCacheEntry *entry = data;
    footprint_unref(entry->footprint);
    g_clear_pointer(&entry->candidates, g_array_unref);
    g_free(entry);
}

FootprintCache *footprint_cache_new(CatalogCache *catalog, Narrower *narrower) {
    FootprintCache *cache = g_new(FootprintCache, 1);
    *cache = (FootprintCache){catalog, narrower,
                              g_hash_table_new_full(nullptr, nullptr, nullptr, cache_entry_free)};
    return cache;
}

void footprint_cache_free(FootprintCache *cache) {
    g_hash_table_unref(cache->entries_by_digest);
    g_free(cache);
}

[[nodiscard]] static DependencyClosure *compute_closure(const FootprintCache *cache,
                                                        Connection *connection, const char *code,
                                                        CodeKind kind, ClosureDepth depth,
                                                        GError **error) {
    g_autoptr(DependencyClosure) closure = closure_new(depth);
    closure_add_implicit_dependencies(closure, cache->catalog);
    sql_references_add_code(&closure->references, code, kind);
    /* Any statement may be the one that wrote an observed relation, even one whose text shows no
     * write. Only the spec's own conditions and assertions are exempt. */
    if (kind != CODE_EXPRESSION || depth != CLOSURE_DEPTH_ALL)
        closure_add_observed_relations(closure, cache->catalog);
    return closure_resolve_dependencies(closure, cache->catalog, connection, error)
               ? g_steal_pointer(&closure)
               : nullptr;
}

static void add_access(Footprint *footprint, AccessKind kind, uint64_t object) {
    access_list_append_unique(footprint->accesses, (DataAccess){.kind = kind, .object = object});
}

static void add_table_accesses(Footprint *footprint, const DependencyClosure *closure,
                               const CatalogObject *table) {
    const uint64_t table_digest = hash_add_string(0, table->partition_root);
    const bool is_written = g_hash_table_contains(closure->written_objects, table);
    if (g_hash_table_contains(closure->read_objects, table))
        add_access(footprint, ACCESS_READ, table_digest);
    if (closure_has_property(closure, SQL_PROPERTY_ROW_LOCK))
        add_access(footprint, ACCESS_LOCK, table_digest);
    if (is_written || closure_has_property(closure, SQL_PROPERTY_ROW_LOCK))
        add_access(footprint, ACCESS_KEY_CHANGE, table_digest);
    if (is_written) {
        add_access(footprint, ACCESS_WRITE, table_digest);
        footprint->has_deferred_checks |= table->has_deferrable_constraint;
        footprint->has_deferred_foreign_keys |= table->has_deferrable_foreign_key;
    }
    /* The closure does not record which tables a foreign key added, so every table with a foreign
     * key or a reference to it counts as checked. */
    if (closure->depth == CLOSURE_DEPTH_ALL && closure_has_property(closure, SQL_PROPERTY_WRITE) &&
        (catalog_object_has_dependency(table, DEPENDENCY_ON_INSERT) ||
         catalog_object_has_dependency(table, DEPENDENCY_ON_KEY_CHANGE)))
        add_access(footprint, ACCESS_KEY_CHECK, table_digest);
}

static bool is_opaque(const DependencyClosure *closure, const SqlSummary *summary) {
    const BitSet properties = BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_TABLE_LOCK) |
                              BIT(SQL_PROPERTY_NONDETERMINISTIC) | BIT(SQL_PROPERTY_INNER_COMMIT) |
                              BIT(SQL_PROPERTY_INDIRECT) | BIT(SQL_PROPERTY_SERVER_STATE) |
                              BIT(SQL_PROPERTY_OTHER_TRANSACTIONS);
    const BitSet kinds = BIT(STATEMENT_PREPARE_TRANSACTION) | BIT(STATEMENT_FINISH_PREPARED) |
                         BIT(STATEMENT_SET_WITH_SIDE_EFFECTS) | BIT(STATEMENT_INDIRECT) |
                         BIT(STATEMENT_DECLARE) | BIT(STATEMENT_RESET);
    return (closure->references.properties & properties) || (summary->statement_kinds & kinds);
}

static Footprint *build_footprint(const DependencyClosure *closure, const SqlSummary *summary) {
    const BitSet transaction_end_kinds = BIT(STATEMENT_COMMIT) | BIT(STATEMENT_ROLLBACK) |
                                         BIT(STATEMENT_RELEASE) | BIT(STATEMENT_ROLLBACK_TO);
    const SqlSummary remaining_summary = {.statement_kinds =
                                              summary->statement_kinds & ~transaction_end_kinds};
    Footprint *footprint = footprint_new();
    footprint->is_snapshot_free =
        summary->statement_count && sql_summary_is_snapshot_free(&remaining_summary);
    footprint->properties =
        footprint->is_snapshot_free ? summary->properties : closure->references.properties;
    if (footprint->is_snapshot_free)
        return footprint;
    footprint->is_opaque = is_opaque(closure, summary);
    footprint->has_nested_statements = closure->has_instrumented_function;
    g_autoptr(GPtrArray) objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, object, objects)
        if (object->kind == CATALOG_OBJECT_SEQUENCE)
            add_access(footprint, ACCESS_NEXTVAL, hash_add_string(0, object->name));
        else if (object->kind == CATALOG_OBJECT_TABLE ||
                 object->kind == CATALOG_OBJECT_PARTITIONED_TABLE ||
                 object->kind == CATALOG_OBJECT_MATERIALIZED_VIEW)
            add_table_accesses(footprint, closure, object);
    if (closure_has_property(closure, SQL_PROPERTY_ADVISORY_LOCK))
        add_access(footprint, ACCESS_LOCK, ADVISORY_LOCK_OBJECT);
    return footprint;
}

static bool has_uninstrumented_row_locks(const DependencyClosure *closure) {
    g_autoptr(GPtrArray) objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, object, objects) {
        const BitSet properties = sql_collect_properties(object->on_use_sql, CODE_EXPRESSION) |
                                  sql_collect_properties(object->on_write_sql, CODE_EXPRESSION);
        if (!object->is_instrumented && bitset_contains(properties, SQL_PROPERTY_ROW_LOCK))
            return true;
    }
    return false;
}

static const FootprintCacheEntry *insert_cache_entry(FootprintCache *cache, uint64_t key,
                                                     FootprintCacheEntry entry) {
    g_hash_table_insert(cache->entries_by_digest, GSIZE_TO_POINTER(key),
                        g_memdup2(&entry, sizeof entry));
    return g_hash_table_lookup(cache->entries_by_digest, GSIZE_TO_POINTER(key));
}

[[nodiscard]] static const FootprintCacheEntry *compute_cache_entry(FootprintCache *cache,
                                                                    Connection *connection,
                                                                    const FootprintRequest *request,
                                                                    uint64_t key, GError **error) {
    g_autoptr(DependencyClosure) closure =
        compute_closure(cache, connection, request->text, request->kind, request->depth, error);
    if (!closure)
        return nullptr;
    const SqlSummary summary =
        request->kind == CODE_STATEMENTS ? sql_compute_summary(request->text) : (SqlSummary){0};
    Footprint *footprint = build_footprint(closure, &summary);
    footprint->reports_row_locks =
        request->depth == CLOSURE_DEPTH_UNINSTRUMENTED &&
        closure_has_property(closure, SQL_PROPERTY_ROW_LOCK) && summary.statement_count <= 1 &&
        rewrite_can_pause_at_all_row_locks(request->text) && !has_uninstrumented_row_locks(closure);
    return insert_cache_entry(cache, key,
                              (FootprintCacheEntry){footprint, narrower_list_candidates(closure)});
}

const Footprint *footprint_cache_get_footprint(FootprintCache *cache, Connection *connection,
                                               const FootprintRequest *request, GError **error) {
    const uint64_t key = hash_add_string(hash_add_integer(request->kind, request->depth),
                                         request->text),
                   narrowed_key =
                       hash_add_string(hash_add_integer(key, request->is_about_to_be_sent),
                                       request->text_with_values);
    if (g_hash_table_size(cache->entries_by_digest) >= MAX_CACHE_ENTRY_COUNT)
        g_hash_table_remove_all(cache->entries_by_digest);
    const FootprintCacheEntry *entry =
        g_hash_table_lookup(cache->entries_by_digest, GSIZE_TO_POINTER(narrowed_key));
    if (entry)
        return entry->footprint;
    entry = g_hash_table_lookup(cache->entries_by_digest, GSIZE_TO_POINTER(key));
    entry = entry ? entry : compute_cache_entry(cache, connection, request, key, error);
    if (!entry)
        return nullptr;
    NarrowingRequest narrowing = {.footprint = entry->footprint,
                                  .candidates = entry->candidates,
                                  .text_with_values = request->text_with_values,
                                  .is_instrumented = request->depth == CLOSURE_DEPTH_UNINSTRUMENTED,
                                  .is_about_to_be_sent = request->is_about_to_be_sent};
    if (narrowing.text_with_values &&
        !narrower_narrow_footprint(cache->narrower, connection, &narrowing, error)) {
        footprint_unref(narrowing.narrowed_footprint);
        return nullptr;
    }
    const Footprint *footprint = narrowing.narrowed_footprint ? narrowing.narrowed_footprint
                                                              : footprint_ref(entry->footprint);
    /* A footprint that depends on the current rows must not be reused. Key 0, which no lookup uses,
     * only keeps that footprint alive for the caller. */
    return insert_cache_entry(cache, narrowing.depends_on_rows ? 0 : narrowed_key,
                              (FootprintCacheEntry){footprint, nullptr})
        ->footprint;
}
