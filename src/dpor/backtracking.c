#include "dpor/backtracking.h"

#include "dpor/schedule_plan.h"

constexpr int NO_ALTERNATIVE = -1;
/* This many commits decide the shard of a schedule. */
constexpr int SHARD_COMMIT_COUNT = 4;

/* The prefix is all of `run` that does not happen after the transition `removed`. It is followed by
 * the action of the transition `taken`, changed by `alternative` if there is one. */
typedef struct {
    StoredRun *run;
    guint generation;
    int removed, taken;
    int alternative; /* index in RunRecord.alternatives, or NO_ALTERNATIVE */
    ScheduleCost cost;
    uint64_t sequence_number;
} BacktrackEntry;

struct BacktrackQueue {
    const ClassStore *store;
    GSequence *entries;
    GHashTable *attempted_prefixes; /* digests; a prefix that the server refuses is tried once */
    uint64_t added_count;
    guint shard_index, shard_count; /* the count is 0 unless the search is divided */
    bool has_dropped_prefix;
};

BacktrackQueue *backtrack_queue_new(const ClassStore *store) {
    BacktrackQueue *queue = g_new(BacktrackQueue, 1);
    *queue = (BacktrackQueue){.store = store,
                              .entries = g_sequence_new(g_free),
                              .attempted_prefixes = g_hash_table_new(nullptr, nullptr)};
    return queue;
}

void backtrack_queue_free(BacktrackQueue *queue) {
    g_sequence_free(queue->entries);
    g_hash_table_unref(queue->attempted_prefixes);
    g_free(queue);
}

guint backtrack_queue_get_length(const BacktrackQueue *queue) {
    return (guint)g_sequence_get_length(queue->entries);
}

/* A BacktrackEntry spelled out. */
typedef struct {
    int cut[MAX_SESSION_COUNT];
    GArray *actions;
    uint64_t digest;
} BacktrackPrefix;

static void backtrack_prefix_clear(BacktrackPrefix *prefix) {
    g_array_unref(prefix->actions);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BacktrackPrefix, backtrack_prefix_clear)

static uint64_t hash_actions(uint64_t digest, const SchedulerAction *actions, int count) {
    for (int i = 0; i < count; i++)
        digest = hash_add_integer(digest, action_hash_choice(&actions[i]));
    return digest;
}

static const SchedulerAction *get_prefix_actions(const BacktrackPrefix *prefix) {
    return (const void *)prefix->actions->data;
}

/* Initializes `prefix`. Returns true if it still has to be run. */
static bool init_unexplored_prefix(const BacktrackQueue *queue, const BacktrackEntry *entry,
                                   BacktrackPrefix *prefix) {
    const HappensBefore *happens_before = &entry->run->orders[0];
    const RunRecord *record = entry->run->records[0];
    const Transition *taken = run_record_get_transition(record, entry->taken);
    const AlternativeAction *alternative =
        entry->alternative == NO_ALTERNATIVE
            ? nullptr
            : &g_array_index(record->alternatives, AlternativeAction, entry->alternative);
    prefix->actions = g_array_new(FALSE, FALSE, sizeof(SchedulerAction));
    g_array_append_vals(prefix->actions, run_record_get_actions(record, taken),
                        (guint)(alternative ? alternative->decision : taken->action_count));
    if (alternative)
        g_array_append_val(prefix->actions, alternative->action);
    happens_before_find_cut_without(happens_before, entry->removed, prefix->cut);

    const SchedulerAction *actions = get_prefix_actions(prefix);
    const int action_count = (int)prefix->actions->len;
    prefix->digest = 0;
    for (int session = 0; entry->removed && session < record->session_count; session++)
        prefix->digest =
            hash_add_integer(prefix->digest, happens_before_get_prefix_id(happens_before, session,
                                                                          prefix->cut[session]));
    prefix->digest = hash_actions(prefix->digest, actions, action_count);
    const PrefixQuery query = {happens_before, prefix->cut,  actions[0].session,
                               actions,        action_count, alternative ? action_count : 1};
    return !g_hash_table_contains(queue->attempted_prefixes, GSIZE_TO_POINTER(prefix->digest)) &&
           (!entry->removed || !class_store_has_prefix(queue->store, &query));
}

static int compare_entries(const void *left_data, const void *right_data, void *) {
    const BacktrackEntry *left = left_data, *right = right_data;
    const int difference = schedule_cost_compare(left->cost, right->cost);
    return difference ? difference : left->sequence_number < right->sequence_number ? -1 : 1;
}

static void add_entry(BacktrackQueue *queue, StoredRun *run, int removed, int taken,
                      int alternative) {
    BacktrackEntry entry = {run, run->generation,     removed, taken, alternative,
                            {},  queue->added_count++};
    g_auto(BacktrackPrefix) prefix = {};
    if (!init_unexplored_prefix(queue, &entry, &prefix))
        return;
    const SchedulerAction *action = get_prefix_actions(&prefix);
    g_autoptr(GArray) sequence = partial_order_linearize(&run->orders[0].order, prefix.cut);
    entry.cost =
        schedule_cost_compute(run->records[0], sequence,
                              action->kind == ACTION_END_SCHEDULE ? NO_SESSION : action->session);
    entry.cost.preemption_count += action->fault != FAULT_NONE;
    g_sequence_insert_sorted(queue->entries, g_memdup2(&entry, sizeof entry), compare_entries,
                             nullptr);
}

static void add_alternatives(BacktrackQueue *queue, StoredRun *run, int index) {
    const Transition *transition = run_record_get_transition(run->records[0], index);
    for (int i = 0; i < transition->alternative_count; i++)
        add_entry(queue, run, index, index, transition->first_alternative + i);
}

void backtrack_queue_add_run(BacktrackQueue *queue, StoredRun *run) {
    const RunRecord *record = run->records[0];
    /* Picked values are varied from every run, because a symmetric run has them in another order.
     */
    const Transition *start = run_record_get_transition(record, 0);
    for (int count = 1; run->generation == 1 && count <= start->action_count; count++)
        g_hash_table_add(
            queue->attempted_prefixes,
            GSIZE_TO_POINTER(hash_actions(0, run_record_get_actions(record, start), count)));
    add_alternatives(queue, run, 0);
    if (!run->is_representative)
        return;
    for (int index = 1; index < record->searched_transition_count; index++)
        add_alternatives(queue, run, index);
    EACH_ITEM (const OrderConstraint, race, run->orders[0].races)
        if (race->after < record->searched_transition_count)
            add_entry(queue, run, race->before, race->after, NO_ALTERNATIVE);
}

void backtrack_queue_keep_shard(BacktrackQueue *queue, guint shard_index, guint shard_count) {
    queue->shard_index = shard_index;
    queue->shard_count = shard_count;
}

bool backtrack_queue_has_dropped_prefix(const BacktrackQueue *queue) {
    return queue->has_dropped_prefix;
}

/* A prefix is needed only for schedules that take its action next, and those contain all that
 * happens before the acting session's previous operation. Returns true if that fixes their first
 * commits, and these belong to another shard. */
static bool is_in_other_shard(const BacktrackQueue *queue, const StoredRun *run,
                              const BacktrackPrefix *prefix) {
    const RunRecord *record = run->records[0];
    const PartialOrder *order = &run->orders[0].order;
    const int session = get_prefix_actions(prefix)->session;
    if (!queue->shard_count || !prefix->cut[session])
        return false;
    const int required = run_record_get_transition_index(record, session, prefix->cut[session] - 1);
    int first_commit_numbers[MAX_SESSION_COUNT] = {}, count = 0, previous = 0;
    uint64_t digest = 0;
    EACH_ITEM (const Operation, operation, record->operations) {
        if (!operation->is_commit || !operation->change_set ||
            operation->position >= prefix->cut[operation->session])
            continue;
        if (!partial_order_precedes(order, previous, operation->transition))
            return false;
        if (count == SHARD_COMMIT_COUNT)
            continue;
        previous = operation->transition;
        int *number = &first_commit_numbers[operation->session];
        count++;
        *number = *number ? *number : count;
        /* A symmetric run must be in the same shard. */
        digest = hash_add_integer(digest,
                                  (uint64_t)(run->record_count > 1 ? *number : operation->session));
    }
    return count == SHARD_COMMIT_COUNT && partial_order_precedes(order, previous, required) &&
           digest % queue->shard_count != queue->shard_index;
}

bool backtrack_queue_pop(BacktrackQueue *queue, ScheduleCost max_cost, BacktrackPoint *point) {
    while (!g_sequence_is_empty(queue->entries)) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue->entries);
        const BacktrackEntry entry = *(const BacktrackEntry *)g_sequence_get(first);
        if (schedule_cost_compare(entry.cost, max_cost) > 0)
            return false;
        g_sequence_remove(first);
        if (entry.generation != entry.run->generation)
            continue;
        g_auto(BacktrackPrefix) prefix = {};
        if (!init_unexplored_prefix(queue, &entry, &prefix))
            continue;
        if (is_in_other_shard(queue, entry.run, &prefix)) {
            queue->has_dropped_prefix = true;
            continue;
        }
        g_hash_table_add(queue->attempted_prefixes, GSIZE_TO_POINTER(prefix.digest));
        point->run = entry.run;
        point->sequence = partial_order_linearize(&entry.run->orders[0].order, prefix.cut);
        point->plan = schedule_plan_new(entry.run->records[0], point->sequence);
        schedule_plan_append(point->plan, get_prefix_actions(&prefix), (int)prefix.actions->len,
                             entry.taken == 0);
        return true;
    }
    return false;
}
