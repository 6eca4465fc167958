#include "dpor/partial_record.h"
#include "dpor/value_naming.h"

typedef struct {
    const PartialRecord *partial;
    ValueNamer *namer;
    uint64_t histories[MAX_SESSION_COUNT];     /* digests of each session's results so far */
    uint64_t control_paths[MAX_SESSION_COUNT]; /* the same without values */
    GHashTable *version_writers; /* digest of a row version to 1 + the index of its operation */
    GArray *tables, *generators; /* buffers for ValueSource */
    ResourceSet *inserted_generators; /* for each operation, those in the rows that it inserted */
    /* For each resource bit, the generators whose values have been written to that table. */
    ResourceSet stored_generators[sizeof(ResourceSet) * CHAR_BIT];
} DigestBuilder;

static uint64_t hash_sessions(const PartialRecord *partial, BitSet sessions) {
    BitSet renamed = 0;
    EACH_BIT (session, sessions)
        renamed |= BIT(partial->source.session_indexes[session]);
    return renamed;
}

static void add_conflict(const RunRecord *record, int first, int second) {
    const OperationPair pair = {first, second};
    if (run_record_get_operation(record, first)->session !=
        run_record_get_operation(record, second)->session)
        g_array_append_val(record->observed_conflicts, pair);
}

/* The operation at `index` replaced a row version that the one at `writer_index` wrote, so it
 * depends on that write and on its commit. If it had waited, so does the start of its wait. */
static void add_version_conflicts(const RunRecord *record, int writer_index, int index) {
    const Operation *writer = run_record_get_operation(record, writer_index),
                    *operation = run_record_get_operation(record, index);
    int position = operation->position;
    while (position > operation->execution_start &&
           run_record_get_session_operation(record, operation->session, position - 1)->is_blocked)
        position--;
    const int attempt = run_record_get_operation_index(record, operation->session, position);
    if (writer_index > attempt)
        return;
    add_conflict(record, writer_index, attempt);
    for (int i = writer->position; i < run_record_count_session_operations(record, writer->session);
         i++)
        if (run_record_get_session_operation(record, writer->session, i)->is_commit) {
            add_conflict(record, run_record_get_operation_index(record, writer->session, i),
                         attempt);
            return;
        }
}

static void track_row_version(DigestBuilder *builder, const RowReport *report, int index) {
    const int writer = GPOINTER_TO_INT(
        g_hash_table_lookup(builder->version_writers,
                            GSIZE_TO_POINTER(hash_add_string(report->table, report->old_row))));
    if (writer && run_record_get_operation(builder->partial->record, writer - 1)->session !=
                      run_record_get_operation(builder->partial->record, index)->session)
        add_version_conflicts(builder->partial->record, writer - 1, index);
    if (writer)
        run_record_get_operation(builder->partial->record, writer - 1)->successor = index;
    run_record_get_operation(builder->partial->record, index)->is_update =
        report->old_row && report->new_row;
    if (report->new_row)
        g_hash_table_insert(builder->version_writers,
                            GSIZE_TO_POINTER(hash_add_string(report->table, report->new_row)),
                            GINT_TO_POINTER(index + 1));
}

static void add_stored_generators(DigestBuilder *builder, ResourceSet tables,
                                  ResourceSet generators) {
    EACH_BIT (bit, tables)
        builder->stored_generators[bit] |= generators;
}

/* Returns the digest of a written row's two versions, and adds them to the operation's
 * write_digest. */
static uint64_t hash_written_row(DigestBuilder *builder, int index, ValueSource source,
                                 const RowReport *report) {
    Operation *operation = run_record_get_operation(builder->partial->record, index);
    source.tables = &report->table;
    source.table_count = 1;
    source.generators = g_array_set_size(builder->generators, 0);
    const uint64_t old_digest =
        report->old_row
            ? hash_add_integer(report->table, value_namer_hash_row(builder->namer, &source,
                                                                   report->old_row, false))
            : 0;
    const uint64_t new_digest =
        report->new_row
            ? hash_add_integer(report->table,
                               value_namer_hash_row(builder->namer, &source, report->new_row, true))
            : 0;
    ResourceSet generators = 0;
    EACH_ITEM (const uint64_t, generator, builder->generators)
        generators |= partial_record_get_resource(builder->partial, *generator);
    add_stored_generators(builder, partial_record_get_resource(builder->partial, report->table),
                          generators);
    builder->inserted_generators[index] |= report->old_row ? 0 : generators;
    operation->write_digest += new_digest - old_digest;
    /* A new version has a new heap position, even if it restores earlier values. */
    if (report->new_row)
        operation->write_digest += hash_add_integer(builder->control_paths[operation->session],
                                                    (uint64_t)operation->session);
    track_row_version(builder, report, index);
    return hash_add_integer(old_digest, new_digest);
}

/* Returns the source of the values that `operation` returns or locks. */
static ValueSource build_value_source(DigestBuilder *builder, const Operation *operation,
                                      const StepExecution *execution) {
    g_array_set_size(builder->tables, 0);
    EACH_ITEM (const GeneratedColumn, column, builder->partial->source.trace->generated_columns)
        if (partial_record_get_resource(builder->partial, column->table) & operation->access_set)
            g_array_append_val(builder->tables, column->table);
    return (ValueSource){operation->session, execution, (const void *)builder->tables->data,
                         builder->tables->len, nullptr};
}

/* Returns the digest of the observable results of `segment`, excluding waits. */
static uint64_t hash_progress(DigestBuilder *builder, int index, const ExecutionSegment *segment) {
    Operation *operation = run_record_get_operation(builder->partial->record, index);
    const StepExecution *execution = segment->execution;
    const ValueSource source = build_value_source(builder, operation, execution);
    if (operation->position == operation->execution_start)
        value_namer_add_clock_tick(builder->namer, &source);
    uint64_t structure = hash_add_integer(segment->pause_point_digest, segment->report_count),
             values = 0;
    for (guint i = 0; i < segment->report_count; i++) {
        const RowReport *report = partial_record_get_report(builder->partial, segment, i);
        values = hash_add_integer(
            values, report->is_lock
                        ? value_namer_hash_row(builder->namer, &source, report->old_row, false)
                        : hash_written_row(builder, index, source, report));
    }
    if (segment->is_execution_end) {
        structure = hash_add_string(hash_add_integer(structure, execution->next_action),
                                    execution->fault_sqlstate);
        for (guint i = 0; execution->reply && i < execution->reply->len; i++) {
            const StatementResult *result = execution->reply->pdata[i];
            structure = hash_add_string(hash_add_string(structure, result->tag), result->sqlstate);
            values = hash_add_integer(values,
                                      value_namer_hash_rows(builder->namer, &source, result->rows));
        }
    }
    if (!segment->is_blocked)
        builder->control_paths[operation->session] =
            hash_add_integer(builder->control_paths[operation->session], structure);
    if (!partial_record_has_nondeterministic_values(builder->partial, (guint)index))
        return hash_add_integer(structure, values);
    operation->write_digest = 0;
    return structure;
}

/* An unobserved operation is identified by its dependencies instead of its effects. */
static uint64_t hash_unobserved_context(const RunRecord *record, int index) {
    const Operation *operation = run_record_get_operation(record, index);
    uint64_t digest = 0;
    for (int i = 0; operation->unobserved_set && i < index; i++) {
        const Operation *other = run_record_get_operation(record, i);
        if (other->session != operation->session &&
            (operation->unobserved_set == ALL_RESOURCES ||
             (operation->unobserved_set & other->change_set)))
            digest += hash_add_integer(other->label, other->result);
    }
    return digest;
}

static uint64_t hash_final_checks(const PartialRecord *partial, int index) {
    const Trace *trace = partial->source.trace;
    uint64_t digest = trace->incomplete_reason != nullptr;
    EACH_ITEM (const InvariantResult, invariant, trace->invariants)
        digest = hash_add_integer(digest, invariant->is_violated);
    EACH_ITEM (const ExpectationResult, result, trace->expectations)
        digest = hash_add_integer(
            hash_add_integer(digest, 2U * result->is_condition_true + result->is_assertion_true),
            hash_sessions(partial, result->matching_sessions));
    return hash_add_integer(digest,
                            partial->source.is_anomalous &&
                                !partial_record_has_nondeterministic_values(partial, (guint)index));
}

static void assign_operation_digests(DigestBuilder *builder, int index) {
    const PartialRecord *partial = builder->partial;
    Operation *operation = run_record_get_operation(partial->record, index);
    const ExecutionSegment *segment = partial->segments->pdata[index];
    uint64_t *history = &builder->histories[operation->session];
    operation->label = hash_add_integer(*history, operation->site);
    operation->control_path =
        hash_add_integer(builder->control_paths[operation->session], operation->site);
    const uint64_t progress = hash_add_integer(segment ? hash_progress(builder, index, segment) : 0,
                                               hash_unobserved_context(partial->record, index));
    operation->result =
        segment && segment->is_blocked
            ? hash_add_integer(progress, hash_sessions(partial, segment->blocking_sessions))
            : progress;
    if (!segment || !segment->is_blocked || operation->unobserved_set || segment->report_count)
        *history = hash_add_integer(*history, progress);
    /* The names of an application's values do not say what it computed them from. */
    if (operation->write_set &&
        (operation->unobserved_set || (segment && segment->execution->statement_number)))
        operation->write_digest += *history;
    if (operation->unobserved_set && segment)
        add_stored_generators(
            builder, operation->write_set,
            bitset_contains(segment->properties, SQL_PROPERTY_CLOCK) ? RESOURCE_CLOCK : 0);
}

/* Returns true if two sessions take positions in the same order within `transition`. */
static bool has_shared_order(const RunRecord *record, const Transition *transition) {
    const Operation *operations = run_record_get_operation(record, transition->first_operation);
    for (int i = 0; i < transition->operation_count; i++)
        for (int j = 0; j < i; j++)
            if (operations[i].session != operations[j].session &&
                (operations[i].order_set & operations[j].order_set))
                return true;
    return false;
}

/* Adds picked values and injected faults to the histories, and returns a digest of the actions. A
 * wake order is left out unless it can matter beyond the results that it gave. */
static uint64_t apply_actions(DigestBuilder *builder, const Transition *transition) {
    const RunRecord *record = builder->partial->record;
    const SchedulerAction *actions = run_record_get_actions(record, transition);
    uint64_t digest = 0;
    for (int i = 0; i < transition->action_count; i++) {
        const uint64_t choice = action_hash_choice(&actions[i]);
        const bool is_pick = actions[i].kind == ACTION_PICK;
        if (is_pick)
            digest += choice;
        else if (i == 0 || actions[i].kind == ACTION_VICTIM || has_shared_order(record, transition))
            digest = hash_add_integer(digest, choice);
        for (int session = 0; (is_pick || actions[i].fault) && session < record->session_count;
             session++)
            if (session == actions[i].session || actions[i].step == PICK_SEED)
                builder->histories[session] = hash_add_integer(builder->histories[session], choice);
    }
    return digest;
}

static void assign_transition_digests(DigestBuilder *builder, Transition *transition) {
    const PartialRecord *partial = builder->partial;
    const RunRecord *record = partial->record;
    const int end = transition->first_operation + transition->operation_count;
    transition->digest = apply_actions(builder, transition);
    for (int index = transition->first_operation; index < end; index++)
        assign_operation_digests(builder, index);
    for (int index = transition->first_operation; index < end; index++) {
        Operation *operation = run_record_get_operation(record, index);
        if (operation->is_final_check) {
            for (int session = 0; session < record->session_count; session++)
                operation->label = hash_add_integer(operation->label, builder->histories[session]);
            operation->result = hash_final_checks(partial, index);
        }
        transition->digest += hash_add_integer(operation->label, operation->result);
        if (transition->session == NO_SESSION || operation->session == transition->session)
            continue;
        /* The acting session ended this session's wait. */
        const int previous =
            run_record_get_operation_index(record, operation->session, operation->position - 1);
        if (previous < transition->first_operation)
            add_conflict(record, previous, transition->first_operation);
    }
}

/* An execution that stores values of a sequence has allocated them by its last such row. */
static void remove_trailing_nextvals(const DigestBuilder *builder, int session) {
    const RunRecord *record = builder->partial->record;
    for (int end = run_record_count_session_operations(record, session) - 1; end >= 0;) {
        const int start = run_record_get_session_operation(record, session, end)->execution_start;
        ResourceSet trailing = 0;
        for (int position = start; position <= end; position++)
            trailing |= builder->inserted_generators[run_record_get_operation_index(record, session,
                                                                                    position)];
        for (; end >= start; end--) {
            trailing &=
                ~builder->inserted_generators[run_record_get_operation_index(record, session, end)];
            Operation *operation = run_record_get_session_operation(record, session, end);
            operation->order_set &= ~(operation->nextval_set & trailing);
        }
    }
}

void partial_record_assign_digests(const PartialRecord *partial) {
    g_autoptr(ValueNamer) namer = value_namer_new(partial->source.trace, partial->source.config);
    g_autoptr(GHashTable) version_writers = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) generators = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree ResourceSet *inserted_generators =
        g_new0(ResourceSet, partial->record->operations->len);
    DigestBuilder builder = {.partial = partial,
                             .inserted_generators = inserted_generators,
                             .namer = namer,
                             .version_writers = version_writers,
                             .tables = tables,
                             .generators = generators};
    EACH_ITEM (Transition, transition, partial->record->transitions)
        assign_transition_digests(&builder, transition);
    for (int session = 0; session < partial->record->session_count; session++)
        remove_trailing_nextvals(&builder, session);
    EACH_ITEM (Operation, operation, partial->record->operations) {
        const ResourceSet tables_read = operation->observed_order_set;
        EACH_BIT (bit, tables_read)
            operation->observed_order_set |= builder.stored_generators[bit];
    }
}
