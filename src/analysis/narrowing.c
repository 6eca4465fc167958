#include "analysis/narrowing.h"

#include "analysis/lookups.h"
#include "catalog/key_queries.h"

constexpr int MAX_KEY_COUNT = 16;

struct Narrower {
    const DependencyClosure *spec_closure;
    /* Maps a table name to its TableKeys. It is nullptr until the keys are read. */
    GHashTable *keys_by_table;
};

/* Describes how the SQL text uses `table`, whose accesses may be narrowed. */
typedef struct {
    const CatalogObject *table;
    int reference_count;
    BitSet operations;
    GHashTable *assigned_names;
} CandidateTable;

Narrower *narrower_new(const DependencyClosure *spec_closure) {
    Narrower *narrower = g_new(Narrower, 1);
    *narrower = (Narrower){.spec_closure = spec_closure};
    return narrower;
}

void narrower_free(Narrower *narrower) {
    g_clear_pointer(&narrower->keys_by_table, g_hash_table_unref);
    g_free(narrower);
}

void narrower_set_closure(Narrower *narrower, const DependencyClosure *spec_closure) {
    narrower->spec_closure = spec_closure;
}

bool narrower_read_keys(Narrower *narrower, Connection *connection, const char *condition,
                        GError **error) {
    g_autoptr(GPtrArray) tables = catalog_read_table_keys(connection, condition, error);
    if (!tables)
        return false;
    narrower->keys_by_table =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)table_keys_free);
    EACH (TableKeys, table_keys, tables)
        g_hash_table_insert(narrower->keys_by_table, table_keys->name, table_keys);
    return true;
}

/* Sets `*keys` to the keys of `table`, or to nullptr if inheritance or partitioning means that no
 * key covers all its rows. */
[[nodiscard]] static bool find_table_keys(Narrower *narrower, Connection *connection,
                                          const CatalogObject *table, const TableKeys **keys,
                                          GError **error) {
    if (!narrower->keys_by_table) {
        g_autofree char *condition =
            closure_build_oid_condition(narrower->spec_closure->used_objects, "c.oid");
        if (!narrower_read_keys(narrower, connection, condition, error))
            return false;
    }
    *keys = g_hash_table_lookup(narrower->keys_by_table, table->name);
    const bool is_partition_root = *keys && (*keys)->is_partitioned && (*keys)->has_primary_key &&
                                   g_str_equal(table->name, table->partition_root);
    *keys = is_partition_root || (*keys && (*keys)->has_no_inheritance) ? *keys : nullptr;
    return true;
}

static bool is_only_referenced_directly(const DependencyClosure *closure,
                                        const GPtrArray *used_objects, const CatalogObject *table) {
    EACH (const CatalogObject, other_object, used_objects)
        if (other_object != table && catalog_object_is_relation(other_object) &&
            g_str_equal(other_object->unqualified_name, table->unqualified_name))
            return false;
    return !sql_references_get_read_count(&closure->indirect_references, table->unqualified_name) &&
           !sql_references_get_operations(&closure->indirect_references, table->unqualified_name);
}

static void candidate_clear(void *data) {
    g_hash_table_unref(((CandidateTable *)data)->assigned_names);
}

GArray *narrower_list_candidates(const DependencyClosure *closure) {
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(CandidateTable));
    g_array_set_clear_func(candidates, candidate_clear);
    g_autoptr(GPtrArray) used_objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, table, used_objects) {
        const int reference_count =
            sql_references_get_read_count(&closure->references, table->unqualified_name);
        if (!reference_count ||
            (table->kind != CATALOG_OBJECT_TABLE &&
             table->kind != CATALOG_OBJECT_PARTITIONED_TABLE) ||
            !is_only_referenced_directly(closure, used_objects, table))
            continue;
        const CandidateTable candidate = {
            table, reference_count,
            sql_references_get_operations(&closure->references, table->unqualified_name),
            g_hash_table_ref(closure->references.assigned_names)};
        g_array_append_val(candidates, candidate);
    }
    return candidates;
}

/* Returns the server's text representation of `value` for the type `type_oid`, or nullptr if
 * `value` is nullptr or its representation is unknown. The caller frees the string. */
static char *normalize_literal(const char *value, uint32_t type_oid) {
    gint64 number;
    if (!value)
        return nullptr;
    switch (type_oid) {
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
    case TYPE_OID:
        return g_ascii_string_to_signed(value, 10, INT64_MIN, INT64_MAX, &number, nullptr)
                   ? g_strdup_printf("%" PRId64, (int64_t)number)
                   : nullptr;
    case TYPE_UUID: return g_uuid_string_is_valid(value) ? g_ascii_strdown(value, -1) : nullptr;
    case TYPE_BOOL:
        return word_list_contains(value, "true t")    ? g_strdup("true")
               : word_list_contains(value, "false f") ? g_strdup("false")
                                                      : nullptr;
    default: return g_strdup(value);
    }
}

/* Collects in `accesses` the keys by which the SQL selects rows of `table`. */
typedef struct {
    const TableKeys *table;
    GArray *accesses;
    /* The connection that resolves secondary keys to main keys. It is nullptr if the main keys are
     * not needed or may change. */
    Connection *resolver_connection;
    bool has_queried_rows;
} KeyCollector;

/* Holds the state of the expansion of `lookup` into the value combinations of `key`. */
typedef struct {
    KeyCollector *collector;
    const KeyColumns *key;
    const TableLookup *lookup;
    const char **values;
} KeyExpansion;

/* Appends an access for `expansion->values`. A secondary key is resolved to the row's main key if
 * possible, because locks and writes are narrowed only by the main key. Returns false if the number
 * of accesses exceeds MAX_KEY_COUNT. */
static bool add_key_access(const KeyExpansion *expansion) {
    KeyCollector *collector = expansion->collector;
    const KeyColumns *key = expansion->key;
    DataAccess access =
        table_keys_build_access(collector->table, key, ACCESS_READ, expansion->values);
    if (collector->resolver_connection && key->is_strictly_unique && key->index != PRIMARY_INDEX &&
        key->hashed_columns->len == key->columns->len &&
        key->columns->len ==
            g_array_index(collector->table->unique_keys, KeyColumns, 0).columns->len) {
        collector->has_queried_rows = true;
        catalog_resolve_main_key(collector->resolver_connection, collector->table, key,
                                 expansion->values, &access);
    }
    return g_array_append_val(collector->accesses, access)->len <= MAX_KEY_COUNT;
}

/* Appends an access for each combination of values of the hashed columns from `column_index`
 * onwards. Returns false if a value is unknown or MAX_KEY_COUNT is exceeded. */
static bool expand_key_values(const KeyExpansion *expansion, guint column_index) {
    const TableKeys *table = expansion->collector->table;
    if (column_index == expansion->key->hashed_columns->len)
        return add_key_access(expansion);
    const guint column = g_array_index(expansion->key->hashed_columns, guint, column_index);
    const EqualityPredicate *equality =
        lookup_find_equality(expansion->lookup, table->reported_columns->pdata[column]);
    if (!equality)
        return false;
    EACH (const char, value, equality->values) {
        g_autofree char *normalized_value =
            normalize_literal(value, g_array_index(table->column_types, uint32_t, column));
        expansion->values[column] = normalized_value;
        if (!normalized_value || !expand_key_values(expansion, column_index + 1))
            return false;
    }
    return true;
}

/* Appends the accesses for the first element of `indexes` whose values `lookup` determines, and
 * tries at most `max_index_count` elements. Returns false if there is none. */
static bool add_index_accesses(KeyCollector *collector, const GArray *indexes,
                               guint max_index_count, const TableLookup *lookup) {
    g_autofree const char **values =
        g_new0(const char *, collector->table->reported_columns->len + 1);
    const guint initial_access_count = collector->accesses->len;
    for (guint i = 0; i < MIN(max_index_count, indexes->len); i++) {
        const KeyColumns *key = &g_array_index(indexes, KeyColumns, i);
        if (key->hashed_columns->len &&
            expand_key_values(&(KeyExpansion){collector, key, lookup, values}, 0))
            return true;
        g_array_set_size(collector->accesses, initial_access_count);
    }
    return false;
}

/* Appends the accesses of `lookup`, and returns false if it determines no key. For a partitioned
 * table, only the primary key is tried, because no other index is the same in every partition. */
static bool add_lookup_accesses(KeyCollector *collector, const TableLookup *lookup) {
    const TableKeys *table = collector->table;
    return add_index_accesses(collector, table->unique_keys, table->is_partitioned ? 1 : G_MAXUINT,
                              lookup) ||
           (!table->is_partitioned &&
            add_index_accesses(collector, table->foreign_keys, G_MAXUINT, lookup));
}

static bool assigns_key_column(const TableKeys *table, GHashTable *assigned_names) {
    EACH_ITEM (const KeyColumns, key, table->unique_keys)
        EACH_ITEM (const guint, column, key->columns)
            if (g_hash_table_contains(assigned_names, table->reported_columns->pdata[*column]))
                return true;
    return false;
}

static BitSet get_spec_operations(const Narrower *narrower, const CandidateTable *candidate) {
    return sql_references_get_operations(&narrower->spec_closure->references,
                                         candidate->table->unqualified_name) |
           sql_references_get_operations(&narrower->spec_closure->indirect_references,
                                         candidate->table->unqualified_name);
}

/* Returns true if no SQL of the spec can reassign a key value of `table` to another row. */
static bool has_stable_keys(const Narrower *narrower, const TableKeys *table,
                            const CandidateTable *candidate) {
    const BitSet operations = get_spec_operations(narrower, candidate);
    const BitSet opaque_properties = BIT(SQL_PROPERTY_INDIRECT) |
                                     BIT(SQL_PROPERTY_NONDETERMINISTIC) |
                                     BIT(SQL_PROPERTY_TABLE_LOCK);
    return table->has_no_inheritance && table_keys_has_primary_index(table) &&
           !table->generated_columns->len &&
           !(narrower->spec_closure->references.properties & opaque_properties) &&
           !(bitset_contains(operations, WRITE_OPERATION_INSERT) &&
             bitset_contains(operations, WRITE_OPERATION_DELETE)) &&
           !assigns_key_column(table, narrower->spec_closure->references.assigned_names);
}

static bool preserves_keys(const TableKeys *table, const CandidateTable *candidate) {
    return !bitset_contains(candidate->operations, WRITE_OPERATION_INSERT) &&
           !table->generated_columns->len &&
           !(bitset_contains(candidate->operations, WRITE_OPERATION_UPDATE) &&
             assigns_key_column(table, candidate->assigned_names));
}

/* Returns the set of AccessKind values whose accesses to `table` can be narrowed to `key_accesses`.
 */
static BitSet get_narrowable_kinds(const Narrower *narrower, const TableKeys *table,
                                   const CandidateTable *candidate, const GArray *key_accesses,
                                   bool is_instrumented) {
    bool uses_main_key = preserves_keys(table, candidate);
    EACH_ITEM (const DataAccess, access, key_accesses)
        uses_main_key &= access->index == PRIMARY_INDEX;
    const bool has_secondary_keys = table->unique_keys->len > 1;
    /* An upsert can lock a row that it reports only under another key. */
    const bool has_upserts =
        closure_has_property(narrower->spec_closure, SQL_PROPERTY_UPSERT) &&
        (!table->has_no_inheritance ||
         bitset_contains(get_spec_operations(narrower, candidate), WRITE_OPERATION_INSERT));
    const bool narrows_locks = uses_main_key && !(has_secondary_keys && has_upserts);
    const bool narrows_writes =
        narrows_locks && (is_instrumented || (!has_secondary_keys && !table->foreign_keys->len));
    return BIT(ACCESS_READ) | (narrows_locks ? BIT(ACCESS_LOCK) | BIT(ACCESS_KEY_CHANGE) : 0) |
           (narrows_writes ? BIT(ACCESS_WRITE) : 0);
}

/* Replaces each access of `footprint` to `object` whose kind is in `kinds` with one access of that
 * kind for each element of `key_accesses`. */
static void replace_accesses(Footprint *footprint, uint64_t object, BitSet kinds,
                             const GArray *key_accesses) {
    g_autoptr(GArray) original_accesses = g_steal_pointer(&footprint->accesses);
    footprint->accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess));
    EACH_ITEM (const DataAccess, access, original_accesses) {
        const bool is_replaced =
            access->object == object && bitset_contains(kinds, (int)access->kind);
        for (guint i = 0; i < (is_replaced ? key_accesses->len : 1); i++) {
            DataAccess new_access =
                is_replaced ? g_array_index(key_accesses, DataAccess, i) : *access;
            new_access.kind = access->kind;
            g_array_append_val(footprint->accesses, new_access);
        }
    }
}

/* Removes ACCESS_KEY_CHANGE on `table` from `footprint` if the SQL only updates non-key columns.
 * The lock of such an UPDATE does not conflict with a foreign key check. */
static void remove_key_changes(Footprint *footprint, const TableKeys *table,
                               const CandidateTable *candidate) {
    if (candidate->operations != BIT(WRITE_OPERATION_UPDATE) || !table->has_no_inheritance ||
        !preserves_keys(table, candidate) ||
        footprint_has_property(footprint, SQL_PROPERTY_ROW_LOCK))
        return;
    g_autoptr(GArray) no_accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess));
    replace_accesses(footprint, table->object, BIT(ACCESS_KEY_CHANGE), no_accesses);
}

static bool is_complete_main_key(const TableKeys *table, const DataAccess *access) {
    const KeyColumns *main_key = access->index == PRIMARY_INDEX
                                     ? &g_array_index(table->unique_keys, KeyColumns, 0)
                                     : nullptr;
    return main_key && main_key->hashed_columns->len == main_key->columns->len;
}

static int count_lookups(const GArray *lookups, const CatalogObject *table) {
    int lookup_count = 0;
    EACH_ITEM (const TableLookup, lookup, lookups)
        lookup_count +=
            g_str_equal(lookup->table, table->unqualified_name) && lookup->equalities->len;
    return lookup_count;
}

static void narrow_table(const Narrower *narrower, const NarrowingRequest *request,
                         const CandidateTable *candidate, const GArray *lookups,
                         const KeyCollector *collector, Footprint *narrowed_footprint) {
    const TableKeys *table = collector->table;
    const DataAccess *first_access = &g_array_index(collector->accesses, DataAccess, 0);
    narrowed_footprint->reads_one_row = lookups->len == 1 && collector->accesses->len == 1 &&
                                        is_complete_main_key(table, first_access);
    remove_key_changes(narrowed_footprint, table, candidate);
    replace_accesses(narrowed_footprint, table->object,
                     get_narrowable_kinds(narrower, table, candidate, collector->accesses,
                                          request->is_instrumented),
                     collector->accesses);
}

bool narrower_narrow_footprint(Narrower *narrower, Connection *connection,
                               NarrowingRequest *request, GError **error) {
    const Footprint *footprint = request->footprint;
    if (!request->candidates->len || footprint->is_opaque ||
        closure_can_change_schema(narrower->spec_closure))
        return true;
    g_autoptr(GArray) lookups = sql_find_lookups(request->text_with_values);
    EACH_ITEM (const CandidateTable, candidate, request->candidates) {
        const TableKeys *table = nullptr;
        if (count_lookups(lookups, candidate->table) == candidate->reference_count &&
            !find_table_keys(narrower, connection, candidate->table, &table, error))
            return false;
        if (!table)
            continue;
        const bool locks_rows =
            candidate->operations || footprint_has_property(footprint, SQL_PROPERTY_ROW_LOCK);
        const bool can_query_rows = locks_rows && request->is_about_to_be_sent &&
                                    has_stable_keys(narrower, table, candidate);
        g_autoptr(GArray) accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess));
        KeyCollector collector = {table, accesses, can_query_rows ? connection : nullptr, false};
        bool has_all_keys = true;
        EACH_ITEM (const TableLookup, lookup, lookups)
            has_all_keys =
                has_all_keys && (!g_str_equal(lookup->table, candidate->table->unqualified_name) ||
                                 add_lookup_accesses(&collector, lookup));
        request->depends_on_rows |= collector.has_queried_rows;
        if (!has_all_keys)
            continue;
        request->narrowed_footprint =
            request->narrowed_footprint ? request->narrowed_footprint : footprint_copy(footprint);
        narrow_table(narrower, request, candidate, lookups, &collector,
                     request->narrowed_footprint);
    }
    return true;
}
