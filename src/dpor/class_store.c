#include "dpor/class_store.h"

#include <stdlib.h>

struct ClassStore {
    DependencyRelation *relation;
    GPtrArray *runs;
    GQueue stale_runs;
    GHashTable *runs_by_label; /* to an ascending GArray of run numbers */
    GHashTable *class_owners;  /* class id to the first HappensBefore that had it */
    /* A causal id to a GPtrArray of the class owners that had it. Entries can be out of date. */
    GHashTable *owners_by_causal_id;
    size_t size;
};

static void stored_run_free(void *data) {
    StoredRun *run = data;
    for (int i = 0; i < run->record_count; i++) {
        happens_before_clear(&run->orders[i]);
        run_record_free(run->records[i]);
    }
    g_free(run->orders);
    g_free(run->records);
    g_free(run);
}

ClassStore *class_store_new(void) {
    ClassStore *store = g_new(ClassStore, 1);
    *store = (ClassStore){.relation = dependency_relation_new(),
                          .runs = g_ptr_array_new_with_free_func(stored_run_free),
                          .runs_by_label = g_hash_table_new_full(nullptr, nullptr, nullptr,
                                                                 (GDestroyNotify)g_array_unref),
                          .class_owners = g_hash_table_new(nullptr, nullptr),
                          .owners_by_causal_id = g_hash_table_new_full(
                              nullptr, nullptr, nullptr, (GDestroyNotify)g_ptr_array_unref)};
    return store;
}

void class_store_free(ClassStore *store) {
    dependency_relation_free(store->relation);
    g_ptr_array_unref(store->runs);
    g_queue_clear(&store->stale_runs);
    g_hash_table_unref(store->runs_by_label);
    g_hash_table_unref(store->class_owners);
    g_hash_table_unref(store->owners_by_causal_id);
    g_free(store);
}

const DependencyRelation *class_store_get_relation(const ClassStore *store) {
    return store->relation;
}

size_t class_store_estimate_size(const ClassStore *store) {
    return store->size;
}

static void mark_run_stale(ClassStore *store, StoredRun *run) {
    if (!run->is_stale)
        g_queue_push_tail(&store->stale_runs, run);
    run->is_stale = true;
}

static int compare_run_numbers(const void *left, const void *right) {
    const guint left_number = *(const guint *)left, right_number = *(const guint *)right;
    return (left_number > right_number) - (left_number < right_number);
}

static void add_operation_pair(ClassStore *store, const Operation *left, const Operation *right) {
    if (!dependency_relation_add_pair(store->relation, left, right))
        return;
    const GArray *left_runs =
                     g_hash_table_lookup(store->runs_by_label, GSIZE_TO_POINTER(left->label)),
                 *right_runs =
                     g_hash_table_lookup(store->runs_by_label, GSIZE_TO_POINTER(right->label));
    if (!left_runs || !right_runs)
        return;
    const GArray *fewer = left_runs->len < right_runs->len ? left_runs : right_runs,
                 *more = fewer == left_runs ? right_runs : left_runs;
    EACH_ITEM (const guint, number, fewer)
        if (bsearch(number, more->data, more->len, sizeof *number, compare_run_numbers))
            mark_run_stale(store, store->runs->pdata[*number]);
}

void class_store_add_dependency(ClassStore *store, const StoredRun *run, OperationPair pair) {
    for (int i = 0; i < run->record_count; i++)
        add_operation_pair(store, run_record_get_operation(run->records[i], pair.first),
                           run_record_get_operation(run->records[i], pair.second));
}

/* Returns true if the execution of `operation` wrote a later version of the row that `update`
 * wrote. */
static bool is_row_rewritten(const RunRecord *record, const Operation *update,
                             const Operation *operation) {
    while (update->successor) {
        update = run_record_get_operation(record, update->successor);
        if (update->session == operation->session &&
            update->execution_start == operation->execution_start)
            return true;
    }
    return false;
}

/* Returns true if the transaction that `commit` ends updated a row that `operation` could lock
 * without writing it. */
static bool has_unwritten_update(const RunRecord *record, const Operation *commit,
                                 const Operation *operation) {
    for (int position = commit->position; position >= 0; position--) {
        const Operation *earlier =
            run_record_get_session_operation(record, commit->session, position);
        if (earlier->is_transaction_end && earlier != commit)
            break;
        if ((earlier->write_set & operation->lock_set) &&
            (earlier->unobserved_set ||
             (earlier->is_update && !is_row_rewritten(record, earlier, operation))))
            return true;
    }
    return false;
}

/* At Read Committed, a statement that meets a row updated since its snapshot locks the new version
 * and rechecks it. It keeps that lock even if the recheck fails, which its result does not show. So
 * where that can happen, the snapshot depends on the commit too. */
static void add_snapshot_dependencies(ClassStore *store, const StoredRun *run) {
    const RunRecord *record = run->records[0];
    EACH_ITEM (const OperationPair, pair, run->orders[0].commit_dependencies) {
        const Operation *commit = run_record_get_operation(record, pair->first),
                        *operation = run_record_get_operation(record, pair->second);
        const int snapshot =
            run_record_find_snapshot(record, operation, operation->lock_set & commit->change_set);
        if (snapshot >= 0 && snapshot != pair->second &&
            has_unwritten_update(record, commit, operation))
            class_store_add_dependency(store, run, (OperationPair){pair->first, snapshot});
    }
}

StoredRun *class_store_add_run(ClassStore *store, RunRecord **records, int record_count) {
    StoredRun *run = g_new(StoredRun, 1);
    *run = (StoredRun){.number = store->runs->len,
                       .record_count = record_count,
                       .records = records,
                       .orders = g_new0(HappensBefore, (size_t)record_count)};
    g_ptr_array_add(store->runs, run);
    store->size += (size_t)record_count * run_record_estimate_size(records[0]);
    EACH_ITEM (const Operation, operation, records[0]->operations) {
        GArray *numbers =
            g_hash_table_lookup(store->runs_by_label, GSIZE_TO_POINTER(operation->label));
        if (!numbers) {
            numbers = g_array_new(FALSE, FALSE, sizeof(guint));
            g_hash_table_insert(store->runs_by_label, GSIZE_TO_POINTER(operation->label), numbers);
        }
        g_array_append_val(numbers, run->number);
    }
    mark_run_stale(store, run);
    EACH_ITEM (const OperationPair, pair, records[0]->observed_conflicts)
        class_store_add_dependency(store, run, *pair);
    return run;
}

/* Returns true if `happens_before` owns its class. */
static bool register_class(const ClassStore *store, HappensBefore *happens_before) {
    void *class_id = GSIZE_TO_POINTER(happens_before_get_class_id(happens_before));
    const HappensBefore *owner = g_hash_table_lookup(store->class_owners, class_id);
    if (owner)
        return owner == happens_before;
    g_hash_table_insert(store->class_owners, class_id, happens_before);
    for (int index = 0; index < happens_before->order.record->searched_transition_count; index++) {
        void *causal_id = GSIZE_TO_POINTER(happens_before->causal_ids[index]);
        GPtrArray *owners = g_hash_table_lookup(store->owners_by_causal_id, causal_id);
        if (!owners) {
            owners = g_ptr_array_new();
            g_hash_table_insert(store->owners_by_causal_id, causal_id, owners);
        }
        g_ptr_array_add(owners, happens_before);
    }
    return true;
}

GPtrArray *class_store_classify_runs(ClassStore *store) {
    g_autoptr(GHashTable) seen_runs = g_hash_table_new(nullptr, nullptr);
    GPtrArray *runs = g_ptr_array_new();
    for (StoredRun *run; (run = g_queue_pop_head(&store->stale_runs));) {
        run->is_stale = false;
        for (int i = 0; i < run->record_count; i++) {
            happens_before_clear(&run->orders[i]);
            happens_before_init(&run->orders[i], run->records[i], store->relation);
        }
        add_snapshot_dependencies(store, run);
        if (g_hash_table_add(seen_runs, run))
            g_ptr_array_add(runs, run);
    }
    EACH (StoredRun, run, runs) {
        run->generation++;
        run->is_representative = register_class(store, &run->orders[0]);
        for (int i = 1; i < run->record_count; i++)
            register_class(store, &run->orders[i]);
    }
    return runs;
}

static bool starts_with_prefix(const HappensBefore *candidate, const PrefixQuery *query) {
    const RunRecord *record = candidate->order.record;
    for (int session = 0; session < record->session_count; session++) {
        const int count = query->cut[session];
        if (count >= run_record_count_session_operations(record, session) ||
            run_record_get_transition_index(record, session, count - 1) >=
                record->searched_transition_count ||
            happens_before_get_prefix_id(candidate, session, count) !=
                happens_before_get_prefix_id(query->happens_before, session, count))
            return false;
    }
    const int index =
        run_record_get_transition_index(record, query->session, query->cut[query->session]);
    const Transition *transition = run_record_get_transition(record, index);
    if (index >= record->searched_transition_count ||
        transition->action_count < query->required_count)
        return false;
    for (int i = 0; i < MIN(transition->action_count, query->action_count); i++)
        if (action_hash_choice(&run_record_get_actions(record, transition)[i]) !=
            action_hash_choice(&query->actions[i]))
            return false;
    return partial_order_is_enabled(&candidate->order, query->cut, index, NO_SESSION);
}

bool class_store_has_prefix(const ClassStore *store, const PrefixQuery *query) {
    const GPtrArray *candidates = nullptr;
    for (int session = 0; session < query->happens_before->order.record->session_count; session++) {
        const GPtrArray *owners = g_hash_table_lookup(
            store->owners_by_causal_id, GSIZE_TO_POINTER(happens_before_get_prefix_id(
                                            query->happens_before, session, query->cut[session])));
        if (!owners)
            return false;
        candidates = !candidates || owners->len < candidates->len ? owners : candidates;
    }
    for (guint i = 0; candidates && i < candidates->len; i++)
        if (starts_with_prefix(candidates->pdata[i], query))
            return true;
    return false;
}
