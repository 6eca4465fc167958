#include "dpor/dependency_relation.h"

struct DependencyRelation {
    GHashTable *labels_by_label; /* label to a GArray of labels */
    GHashTable *label_pairs, *site_pairs;
};

DependencyRelation *dependency_relation_new(void) {
    DependencyRelation *relation = g_new(DependencyRelation, 1);
    *relation = (DependencyRelation){
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref),
        g_hash_table_new(nullptr, nullptr), g_hash_table_new(nullptr, nullptr)};
    return relation;
}

void dependency_relation_free(DependencyRelation *relation) {
    g_hash_table_unref(relation->labels_by_label);
    g_hash_table_unref(relation->label_pairs);
    g_hash_table_unref(relation->site_pairs);
    g_free(relation);
}

static void *get_pair_key(uint64_t left, uint64_t right) {
    return GSIZE_TO_POINTER(hash_add_integer(MIN(left, right), MAX(left, right)));
}

static void append_label(DependencyRelation *relation, uint64_t label, uint64_t dependent_label) {
    GArray *labels = g_hash_table_lookup(relation->labels_by_label, GSIZE_TO_POINTER(label));
    if (!labels) {
        labels = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_hash_table_insert(relation->labels_by_label, GSIZE_TO_POINTER(label), labels);
    }
    g_array_append_val(labels, dependent_label);
}

bool dependency_relation_add_pair(DependencyRelation *relation, const Operation *left,
                                  const Operation *right) {
    if (!g_hash_table_add(relation->label_pairs, get_pair_key(left->label, right->label)))
        return false;
    g_hash_table_add(relation->site_pairs, get_pair_key(left->site, right->site));
    append_label(relation, left->label, right->label);
    append_label(relation, right->label, left->label);
    return true;
}

const GArray *dependency_relation_get_labels(const DependencyRelation *relation, uint64_t label) {
    return g_hash_table_lookup(relation->labels_by_label, GSIZE_TO_POINTER(label));
}

bool dependency_relation_has_sites(const DependencyRelation *relation, const Operation *left,
                                   const Operation *right) {
    return g_hash_table_contains(relation->site_pairs, get_pair_key(left->site, right->site));
}
