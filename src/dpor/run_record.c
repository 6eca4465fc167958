#include "dpor/run_record.h"

RunRecord *run_record_new(int session_count) {
    RunRecord *record = g_new(RunRecord, 1);
    *record = (RunRecord){.session_count = session_count,
                          .transitions = g_array_new(FALSE, FALSE, sizeof(Transition)),
                          .operations = g_array_new(FALSE, FALSE, sizeof(Operation)),
                          .actions = g_array_new(FALSE, FALSE, sizeof(SchedulerAction)),
                          .alternatives = g_array_new(FALSE, FALSE, sizeof(AlternativeAction)),
                          .session_operations = g_new(GArray *, (size_t)session_count),
                          .observed_conflicts = g_array_new(FALSE, FALSE, sizeof(OperationPair))};
    for (int session = 0; session < session_count; session++)
        record->session_operations[session] = g_array_new(FALSE, FALSE, sizeof(int));
    return record;
}

void run_record_free(RunRecord *record) {
    for (int session = 0; session < record->session_count; session++)
        g_array_unref(record->session_operations[session]);
    g_free(record->session_operations);
    g_array_unref(record->transitions);
    g_array_unref(record->operations);
    g_array_unref(record->actions);
    g_array_unref(record->alternatives);
    g_array_unref(record->observed_conflicts);
    g_free(record);
}

int run_record_find_snapshot(const RunRecord *record, const Operation *operation,
                             ResourceSet resources) {
    for (int position = operation->position; position >= operation->execution_start; position--)
        if (run_record_get_session_operation(record, operation->session, position)->read_set &
            resources)
            return run_record_get_operation_index(record, operation->session, position);
    return -1;
}

size_t run_record_estimate_size(const RunRecord *record) {
    return record->operations->len * (sizeof(Operation) + sizeof(int)) +
           record->transitions->len * (sizeof(Transition) + sizeof(SchedulerAction));
}

uint64_t action_hash_choice(const SchedulerAction *action) {
    const uint64_t digest =
        hash_add_integer(hash_add_integer(action->kind, action->fault), (uint64_t)action->session);
    if (action->kind == ACTION_PICK)
        return hash_add_integer(hash_add_integer(digest, (uint64_t)action->step),
                                (uint64_t)action->value);
    /* A session that lost its connection can have a waiting backend for each attempt. */
    return action->kind == ACTION_STEP || action->kind == ACTION_CONTINUE
               ? digest
               : hash_add_integer(digest, (uint64_t)action->attempt);
}
