#include "dpor/partial_record.h"

/* Validation tries each combination of the states that an execution's snapshots see. Past this many
 * snapshots the execution is instead dependent on all changes to its tables. */
constexpr int MAX_VALIDATED_SNAPSHOT_COUNT = 1000;

/* Statements with these properties access state that is not observable in a reply or row report. */
constexpr BitSet HIDDEN_GLOBAL_STATE =
    BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_NONDETERMINISTIC) |
    BIT(SQL_PROPERTY_INNER_COMMIT) | BIT(SQL_PROPERTY_INDIRECT) | BIT(SQL_PROPERTY_SERVER_STATE);
constexpr BitSet HIDDEN_LOCAL_STATE = BIT(SQL_PROPERTY_TRUNCATE) | BIT(SQL_PROPERTY_TEMPORARY) |
                                      BIT(SQL_PROPERTY_NOTIFY) | BIT(SQL_PROPERTY_SESSION_STATE);
/* Opaque statements whose whole effect is a lock or a reply. */
constexpr BitSet OBSERVABLE_OPAQUE =
    BIT(SQL_PROPERTY_TABLE_LOCK) | BIT(SQL_PROPERTY_OTHER_TRANSACTIONS);
/* Values that differ between servers or between resets. */
constexpr BitSet UNREPEATABLE_VALUES = BIT(SQL_PROPERTY_PHYSICAL_IDS) |
                                       BIT(SQL_PROPERTY_ROW_VERSIONS) |
                                       BIT(SQL_PROPERTY_SERVER_STATE);

/* The open transaction of one connection. */
typedef struct {
    Operation *first_operation, *snapshot_operation;
    ResourceSet lock_set;
    bool has_deferred_checks, has_notification, has_transaction_id, has_write;
    bool has_outlived_commit; /* another transaction committed a write after its snapshot */

    /* The rest is about its current execution. */
    ResourceSet execution_access_set, predicate_read_set;
    int snapshot_count;
} TransactionState;

typedef struct {
    const PartialRecord *partial;
    GArray *transactions; /* TransactionState for each connection slot of each session */
} ResourceAssigner;

ResourceSet partial_record_get_resource(const PartialRecord *partial, uint64_t object) {
    switch (object) {
    case ADVISORY_LOCK_OBJECT: return RESOURCE_ADVISORY_LOCK;
    case CLOCK_OBJECT: return RESOURCE_CLOCK;
    case TRANSACTION_ID_OBJECT: return RESOURCE_TRANSACTION_ID;
    default: break;
    }
    GHashTable *bits = partial->record_tables->resource_bits;
    ResourceSet bit = GPOINTER_TO_SIZE(g_hash_table_lookup(bits, GSIZE_TO_POINTER(object)));
    if (!bit) {
        bit = BIT(PSEUDO_RESOURCE_COUNT +
                  g_hash_table_size(bits) % (sizeof bit * CHAR_BIT - PSEUDO_RESOURCE_COUNT));
        g_hash_table_insert(bits, GSIZE_TO_POINTER(object), GSIZE_TO_POINTER(bit));
    }
    return bit;
}

bool partial_record_has_nondeterministic_values(const PartialRecord *partial, guint index) {
    const ExecutionSegment *segment = partial->segments->pdata[index];
    return (segment && segment->execution->footprint &&
            (segment->execution->footprint->properties & UNREPEATABLE_VALUES)) ||
           g_hash_table_contains(
               partial->record_tables->nondeterministic_sites,
               GSIZE_TO_POINTER(run_record_get_operation(partial->record, (int)index)->site));
}

static bool has_property(const ExecutionSegment *segment, SqlProperty property) {
    return bitset_contains(segment->properties, (int)property);
}

static ResourceSet collect_resources(const PartialRecord *partial, const ExecutionSegment *segment,
                                     BitSet access_kinds) {
    ResourceSet resources = 0;
    for (guint i = 0; i < segment->access_count; i++) {
        const DataAccess *access = partial_record_get_access(partial, segment, i);
        if (bitset_contains(access_kinds, access->kind))
            resources |= partial_record_get_resource(partial, access->object);
    }
    return resources;
}

static const ExecutionSegment *get_segment(const PartialRecord *partial, int session,
                                           int position) {
    return partial->segments
        ->pdata[run_record_get_operation_index(partial->record, session, position)];
}

/* After DDL a name can stand for anything. */
static bool can_touch_anything(const PartialRecord *partial, const ExecutionSegment *segment) {
    return !segment->is_snapshot_free &&
           (segment->is_opaque || partial->source.config->can_change_schema);
}

/* Gives each operation of the statement that starts at `first` all that the statement touches.
 * Returns the position after the statement. */
static int assign_statement_resources(const PartialRecord *partial, Operation *first) {
    ResourceSet read_set = 0, lock_set = 0;
    bool has_report = false;
    int end = first->position;
    do {
        const ExecutionSegment *segment = get_segment(partial, first->session, end++);
        const uint64_t site =
            run_record_get_session_operation(partial->record, first->session, end - 1)->site;
        const ResourceSet any = can_touch_anything(partial, segment) ||
                                        g_hash_table_contains(partial->record_tables->opaque_sites,
                                                              GSIZE_TO_POINTER(site))
                                    ? ALL_RESOURCES
                                    : 0;
        read_set |= any | collect_resources(partial, segment, BIT(ACCESS_READ));
        lock_set |= any | collect_resources(partial, segment, ~BIT(ACCESS_READ));
        has_report |= segment->report_count > 0;
    } while (end <= first->execution_end &&
             !get_segment(partial, first->session, end)->is_statement_start);

    first->observed_order_set = read_set;
    for (int position = first->position; position < end; position++) {
        Operation *operation =
            run_record_get_session_operation(partial->record, first->session, position);
        const ExecutionSegment *segment = get_segment(partial, first->session, position);
        operation->access_set = read_set | lock_set;
        operation->lock_set = segment->is_snapshot_only && lock_set != ALL_RESOURCES ? 0 : lock_set;
        if (partial->source.config->has_statement_snapshots &&
            (operation == first || !segment->is_instrumented))
            operation->read_set = read_set;
        /* A table that a step created can lack the triggers that report its rows. */
        if (partial->source.config->can_change_schema && !has_report &&
            has_property(segment, SQL_PROPERTY_WRITE))
            operation->unobserved_set = ALL_RESOURCES;
    }
    return end;
}

static void assign_written_resources(const PartialRecord *partial, Operation *operation,
                                     const ExecutionSegment *segment) {
    bool is_unobserved = segment->properties & HIDDEN_LOCAL_STATE;
    operation->nextval_set = collect_resources(partial, segment, BIT(ACCESS_NEXTVAL));
    operation->order_set = operation->nextval_set;
    for (guint i = 0; i < segment->report_count; i++) {
        const RowReport *report = partial_record_get_report(partial, segment, i);
        if (report->is_lock)
            continue;
        const ResourceSet table = partial_record_get_resource(partial, report->table);
        operation->write_set |= table;
        operation->order_set |= report->new_row ? table : 0;
        is_unobserved |= !report->old_row && !report->new_row;
    }
    if (!segment->is_instrumented && !segment->is_snapshot_free)
        is_unobserved |= has_property(segment, SQL_PROPERTY_WRITE) || operation->lock_set;
    if (is_unobserved && !segment->is_snapshot_free)
        operation->unobserved_set |= operation->access_set;
    if (segment->is_opaque &&
        ((segment->properties & HIDDEN_GLOBAL_STATE) || !(segment->properties & OBSERVABLE_OPAQUE)))
        operation->unobserved_set = ALL_RESOURCES;
}

static TransactionState *get_transaction(const ResourceAssigner *assigner, int slot, int session) {
    const guint index = (guint)(slot * assigner->partial->record->session_count + session);
    if (index >= assigner->transactions->len)
        g_array_set_size(assigner->transactions, index + 1);
    return &g_array_index(assigner->transactions, TransactionState, index);
}

static bool has_open_transaction(const ResourceAssigner *assigner, int session) {
    for (guint i = (guint)session; i < assigner->transactions->len;
         i += (guint)assigner->partial->record->session_count)
        if (g_array_index(assigner->transactions, TransactionState, i).first_operation)
            return true;
    return false;
}

/* LOCK takes no snapshot. If a barrier takes one, no commit can change sides with it. */
static bool takes_snapshot(const Operation *operation, const ExecutionSegment *segment) {
    const BitSet queries =
        BIT(SQL_PROPERTY_QUERY) | BIT(SQL_PROPERTY_WRITE) | BIT(SQL_PROPERTY_USER_CODE);
    return !segment->is_snapshot_free && operation->unobserved_set != ALL_RESOURCES &&
           (!has_property(segment, SQL_PROPERTY_TABLE_LOCK) || (segment->properties & queries));
}

/* Until validation covers serializable snapshot isolation, its conflicts are assumed by table. Once
 * one of the overlapping transactions has committed a change, a conflict can also make a third
 * fail. */
static void assign_predicate_conflicts(const ResourceAssigner *assigner,
                                       TransactionState *transaction, Operation *operation,
                                       const ExecutionSegment *segment) {
    const PartialRecord *partial = assigner->partial;
    transaction->predicate_read_set |= can_touch_anything(partial, segment)
                                           ? ALL_RESOURCES
                                           : collect_resources(partial, segment, BIT(ACCESS_READ));
    if (segment->is_snapshot_only)
        return;
    operation->predicate_read_set |= transaction->predicate_read_set |
                                     collect_resources(partial, segment, BIT(ACCESS_KEY_CHECK));
    operation->predicate_write_set |=
        operation->write_set | collect_resources(partial, segment, BIT(ACCESS_WRITE));
    if (segment->ends_at_single_row)
        transaction->predicate_read_set = 0;
    EACH_ITEM (const TransactionState, other, assigner->transactions)
        operation->is_barrier |= transaction->lock_set && other->has_outlived_commit;
}

static void add_mutual_conflict(Operation *operation, ResourceSet resource) {
    operation->predicate_read_set |= resource;
    operation->predicate_write_set |= resource;
}

static void assign_generator_orders(const PartialRecord *partial, TransactionState *transaction,
                                    Operation *operation, const ExecutionSegment *segment) {
    if (has_property(segment, SQL_PROPERTY_CLOCK)) {
        transaction->first_operation->order_set |= RESOURCE_CLOCK;
        operation->observed_order_set |= operation->observed_order_set ? RESOURCE_CLOCK : 0;
    }
    if (has_property(segment, SQL_PROPERTY_STATEMENT_CLOCK)) {
        run_record_get_session_operation(partial->record, operation->session,
                                         operation->execution_start)
            ->order_set |= RESOURCE_CLOCK;
        operation->order_set |= partial->source.config->uses_real_clock ? RESOURCE_CLOCK : 0;
    }
    /* A snapshot shows the ids of open transactions too, so their order is not left to validation.
     */
    if (partial->source.config->reads_transaction_ids && !segment->is_snapshot_only &&
        !transaction->has_transaction_id &&
        (operation->lock_set || has_property(segment, SQL_PROPERTY_TRANSACTION_IDS))) {
        add_mutual_conflict(operation, RESOURCE_TRANSACTION_ID);
        transaction->has_transaction_id = operation->write_set != 0;
    }
    if (segment->is_statement_start && has_property(segment, SQL_PROPERTY_OTHER_TRANSACTIONS))
        add_mutual_conflict(operation, RESOURCE_TRANSACTION_ID);
}

/* Advisory locks, settings and variables assigned a try-lock result store state that is not
 * observable in any reply. Returns the resources from which that state can be computed. */
static ResourceSet get_hidden_inputs(const TransactionState *transaction,
                                     const ExecutionSegment *segment) {
    const BitSet keeps_value = HIDDEN_LOCAL_STATE | BIT(SQL_PROPERTY_ADVISORY_LOCK) |
                               BIT(SQL_PROPERTY_SETS_CUSTOM_SETTING);
    const bool keeps_lock_result =
        has_property(segment, SQL_PROPERTY_TRY_ADVISORY_LOCK) &&
        footprint_has_property(segment->execution->footprint, SQL_PROPERTY_USER_CODE);
    return (segment->properties & keeps_value
                ? transaction->execution_access_set & ~RESOURCE_ADVISORY_LOCK
                : 0) |
           (keeps_lock_result ? RESOURCE_ADVISORY_LOCK : 0);
}

static void apply_statement_work(const ResourceAssigner *assigner, TransactionState *transaction,
                                 Operation *operation, const ExecutionSegment *segment) {
    const ReductionConfig *config = assigner->partial->source.config;
    if (!transaction->snapshot_operation && takes_snapshot(operation, segment)) {
        transaction->snapshot_operation = operation;
        if (config->is_serializable && config->has_read_only_transactions)
            add_mutual_conflict(operation, RESOURCE_SAFE_SNAPSHOT);
    }
    transaction->lock_set |= operation->lock_set;
    transaction->has_write |=
        operation->write_set || (operation->unobserved_set && operation->lock_set);
    transaction->has_deferred_checks |=
        segment->has_deferred_checks || segment->has_deferred_foreign_keys;
    transaction->has_notification |=
        has_property(segment, SQL_PROPERTY_NOTIFY) || has_property(segment, SQL_PROPERTY_LISTEN);
    transaction->execution_access_set |= operation->access_set;
    operation->unobserved_set |= get_hidden_inputs(transaction, segment);
    if (operation->read_set && ++transaction->snapshot_count > MAX_VALIDATED_SNAPSHOT_COUNT)
        operation->unobserved_set |= operation->access_set;
    if (config->has_transaction_snapshots && transaction->snapshot_operation) {
        operation->transaction_snapshot = transaction->snapshot_operation->position;
        operation->transaction_read_set = transaction->execution_access_set;
    }
    if (config->is_serializable)
        assign_predicate_conflicts(assigner, transaction, operation, segment);
    assign_generator_orders(assigner->partial, transaction, operation, segment);
}

static void apply_commit(const ResourceAssigner *assigner, const TransactionState *transaction,
                         Operation *operation) {
    const ReductionConfig *config = assigner->partial->source.config;
    if ((transaction->has_write && config->checks_each_commit) ||
        (transaction->has_notification && config->has_listeners))
        add_mutual_conflict(operation, RESOURCE_COMMIT_ORDER);
    EACH_ITEM (TransactionState, other, assigner->transactions)
        other->has_outlived_commit |= transaction->has_write && other->snapshot_operation;
}

static void apply_transaction_control(const ResourceAssigner *assigner,
                                      TransactionState *transaction, Operation *operation,
                                      const ExecutionSegment *segment) {
    const StepExecution *execution = segment->execution;
    const bool may_commit_inside =
        footprint_has_property(execution->footprint, SQL_PROPERTY_INNER_COMMIT);
    operation->is_commit = segment->may_commit || may_commit_inside;
    operation->is_release = operation->is_commit || segment->may_release_locks ||
                            has_property(segment, SQL_PROPERTY_ADVISORY_LOCK);
    /* Deferred checks run, and may wait, in a statement that otherwise touches nothing. */
    if (transaction->has_deferred_checks && (segment->is_snapshot_free || operation->is_release) &&
        (operation->is_commit || operation->is_blocked || segment->has_failed)) {
        operation->access_set |= transaction->lock_set;
        operation->lock_set |= transaction->lock_set;
    }
    operation->change_set =
        operation->lock_set | (operation->is_release ? transaction->lock_set : 0);
    if (operation->is_commit)
        apply_commit(assigner, transaction, operation);

    const bool is_chained = !segment->is_transaction_end &&
                            (operation->is_commit ||
                             (segment->may_release_locks &&
                              sql_summary_has_kind(&execution->sql_summary, STATEMENT_ROLLBACK)));
    if (may_commit_inside || (is_chained && !segment->is_snapshot_free))
        operation->unobserved_set = ALL_RESOURCES;
    if (assigner->partial->source.config->is_serializable && transaction->snapshot_operation &&
        (segment->is_transaction_end || is_chained || segment->has_failed))
        operation->is_barrier = true;
    if (is_chained) {
        transaction->first_operation = operation;
        transaction->snapshot_operation = nullptr;
    }
    if (segment->is_transaction_end) {
        *transaction = (TransactionState){};
        operation->is_transaction_end = !has_open_transaction(assigner, operation->session);
    }
}

static void apply_segment(const ResourceAssigner *assigner, guint index) {
    const PartialRecord *partial = assigner->partial;
    Operation *operation = run_record_get_operation(partial->record, (int)index);
    const ExecutionSegment *segment = partial->segments->pdata[index];
    const StepExecution *execution = segment->execution;
    TransactionState *transaction =
        get_transaction(assigner, execution->connection_slot, operation->session);
    if (!transaction->first_operation)
        transaction->first_operation = operation;
    if (operation->position == operation->execution_start) {
        transaction->execution_access_set = transaction->predicate_read_set = 0;
        transaction->snapshot_count = 0;
    }
    assign_written_resources(partial, operation, segment);
    if (partial_record_has_nondeterministic_values(partial, index))
        operation->unobserved_set |= operation->access_set | transaction->execution_access_set;
    /* Whether the next poll is enabled depends on every action since this one. An application polls
     * again even if no other session can act. */
    operation->is_barrier |= execution->next_action == NEXT_ACTION_POLL &&
                             (!execution->statement_number || execution->is_notification_wait);
    if (!segment->is_snapshot_free)
        apply_statement_work(assigner, transaction, operation, segment);
    apply_transaction_control(assigner, transaction, operation, segment);
}

/* What an unobserved operation does can depend on all that its execution read before, and on its
 * transaction's snapshot. */
static void propagate_unobserved_sets(const RunRecord *record, int session) {
    for (int position = run_record_count_session_operations(record, session) - 1; position >= 0;
         position--) {
        Operation *operation = run_record_get_session_operation(record, session, position);
        if (!operation->unobserved_set)
            continue;
        operation->is_barrier |= operation->unobserved_set == ALL_RESOURCES;
        operation->write_set |= operation->lock_set;
        if (operation->transaction_snapshot != NO_POSITION)
            run_record_get_session_operation(record, session, operation->transaction_snapshot)
                ->unobserved_set |= operation->unobserved_set;
        if (position > operation->execution_start) {
            Operation *previous = run_record_get_session_operation(record, session, position - 1);
            previous->unobserved_set |= previous->access_set | RESOURCE_COMMIT_ORDER;
        }
    }
}

static void assign_final_check(const PartialRecord *partial) {
    const RunRecord *record = partial->record;
    const ReductionConfig *config = partial->source.config;
    Operation *check = run_record_get_session_operation(
        record, 0, run_record_count_session_operations(record, 0) - 1);
    check->is_final_check = true;
    check->read_set = config->checks_read_anything ? ALL_RESOURCES : 0;
    for (int i = 0; i < config->checked_object_count; i++)
        check->read_set |= partial_record_get_resource(partial, config->checked_objects[i]);
    check->access_set = check->observed_order_set = check->read_set;
}

void partial_record_assign_resources(const PartialRecord *partial) {
    const RunRecord *record = partial->record;
    for (int session = 0; session < record->session_count; session++)
        for (int position = 0; position < run_record_count_session_operations(record, session);)
            position = get_segment(partial, session, position)
                           ? assign_statement_resources(partial, run_record_get_session_operation(
                                                                     record, session, position))
                           : position + 1;
    g_autoptr(GArray) transactions = g_array_new(FALSE, TRUE, sizeof(TransactionState));
    const ResourceAssigner assigner = {partial, transactions};
    for (guint index = 0; index < record->operations->len; index++)
        if (partial->segments->pdata[index])
            apply_segment(&assigner, index);
    for (int session = 0; session < record->session_count; session++)
        propagate_unobserved_sets(record, session);
    assign_final_check(partial);
}
