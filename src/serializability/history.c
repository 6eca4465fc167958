#include "serializability/history.h"

#include "serializability/transaction_spans.h"

/* The state for building the atomic blocks of one session. */
typedef struct {
    const Trace *trace;
    int session;
    const GPtrArray *executions;
    const GArray *transactions;
    TransactionHistory *history;
    bool *is_event_covered; /* For each event, true if some atomic block is active. */
} SessionHistoryBuilder;

static const StepExecution *get_execution(const SessionHistoryBuilder *builder, guint index) {
    return builder->executions->pdata[index];
}

static const TransactionSpan *get_transaction(const SessionHistoryBuilder *builder, guint index) {
    return &g_array_index(builder->transactions, TransactionSpan, index);
}

static bool is_single_atomic_block(const SessionHistoryBuilder *builder) {
    return trace_get_session(builder->trace, builder->session)->is_atomic_block;
}

/* Returns true if the executions from `first_index` to `last_index` end an attempt without writing.
 * For example, a failed compare-and-swap commits, but its session discards all results. */
static bool is_discarded_attempt(const SessionHistoryBuilder *builder, guint first_index,
                                 guint last_index) {
    bool is_abandoned = false, has_written = false;
    for (guint execution_index = first_index; execution_index <= last_index; execution_index++) {
        const StepExecution *execution = get_execution(builder, execution_index);
        const bool affects_answer =
            is_single_atomic_block(builder) && execution->next_action == NEXT_ACTION_STOP;
        is_abandoned |= next_action_is_attempt_end(execution->next_action) &&
                        !execution->fault_sqlstate && !affects_answer;
        has_written |= execution_has_possible_write(execution);
    }
    return is_abandoned && !has_written;
}

/* Returns true if `execution` failed with an error that no serial order produces. A savepoint may
 * have let its transaction continue. */
static bool has_concurrency_error(const StepExecution *execution) {
    return execution->sql_summary.statement_count == 1 &&
           word_list_contains(reply_get_error(execution->reply)->sqlstate,
                              "40001 40P01 55P03 57014");
}

/* Appends the executions of `transaction` to `serial_executions`. A transaction that is not
 * compared is still replayed with its errors, because it may have captured a variable or prepared a
 * statement that a later transaction needs. */
static void append_transaction(const SessionHistoryBuilder *builder, GArray *serial_executions,
                               const TransactionSpan *transaction) {
    const bool is_compared = transaction_span_is_compared(transaction);
    const bool may_commit =
        transaction->is_committed ||
        (is_single_atomic_block(builder) && !transaction->has_failed && !transaction->is_retried);
    const StepExecution *execution = nullptr;
    for (guint execution_index = transaction->first_index;
         execution_index <= transaction->last_index; execution_index++) {
        execution = get_execution(builder, execution_index);
        if (!transaction->is_committed &&
            (execution->fault_sqlstate || execution->step == STEP_ROLLBACK))
            break;
        const SerialExecution serial = {
            .session = execution->session,
            .step = execution->step,
            .attempt = execution->attempt,
            .observed_execution = execution,
            .is_compared = is_compared && !transaction->is_retried && !execution->fault_sqlstate,
            .should_fail = reply_get_error(execution->reply) &&
                           (!is_compared || has_concurrency_error(execution)),
            .should_roll_back =
                !may_commit && sql_summary_has_kind(&execution->sql_summary, STATEMENT_COMMIT)};
        if (execution->next_action != NEXT_ACTION_POLL ||
            execution->status_before != execution->status_after)
            g_array_append_val(serial_executions, serial);
    }
    if (execution && !transaction->is_committed) {
        const SerialExecution rollback = {
            .session = execution->session, .step = STEP_ROLLBACK, .attempt = execution->attempt};
        g_array_append_val(serial_executions, rollback);
    }
}

static void atomic_block_free(void *data) {
    g_array_unref(((AtomicBlock *)data)->executions);
    g_free(data);
}

static AtomicBlock *atomic_block_new(int session) {
    AtomicBlock *block = g_new(AtomicBlock, 1);
    *block = (AtomicBlock){.session = session,
                           .connection_index = session,
                           .executions = g_array_new(FALSE, FALSE, sizeof(SerialExecution))};
    return block;
}

/* Marks the events during which the executions from `first_index` to `last_index` were active, and
 * clears `history->is_serial` if another block already covers one of those events. */
static void mark_active_events(const SessionHistoryBuilder *builder, guint first_index,
                               guint last_index) {
    while (first_index <= last_index &&
           execution_is_control_only(get_execution(builder, first_index)))
        first_index++;
    int start = first_index <= last_index ? get_execution(builder, first_index)->start_event_index
                                          : INT32_MAX;
    EACH (const StepExecution, execution, builder->trace->executions)
        start = execution->session == builder->session && execution->statement_number
                    ? MIN(start, execution->start_event_index)
                    : start;
    for (int event = start; event <= get_execution(builder, last_index)->end_event_index; event++) {
        builder->history->is_serial &= !builder->is_event_covered[event];
        builder->is_event_covered[event] = true;
    }
}

static bool has_effective_statement(const SessionHistoryBuilder *builder,
                                    const TransactionSpan *transaction) {
    for (guint execution_index = transaction->first_index;
         execution_index <= transaction->last_index; execution_index++)
        if (!execution_is_control_only(get_execution(builder, execution_index)) &&
            get_execution(builder, execution_index)->next_action != NEXT_ACTION_POLL)
            return true;
    return false;
}

/* Adds the group of dependent transactions that starts at `first_transaction_index` to `block`.
 * Returns the index of the first transaction after the group. */
static guint add_transaction_group(const SessionHistoryBuilder *builder, AtomicBlock *block,
                                   guint first_transaction_index) {
    guint last_transaction_index = first_transaction_index;
    while (get_transaction(builder, last_transaction_index)->is_grouped_with_next)
        last_transaction_index++;
    const guint first_index = get_transaction(builder, first_transaction_index)->first_index,
                last_index = get_transaction(builder, last_transaction_index)->last_index;
    if (!is_single_atomic_block(builder))
        mark_active_events(builder, first_index, last_index);
    const bool is_discarded = is_discarded_attempt(builder, first_index, last_index);
    for (guint index = first_transaction_index; index <= last_transaction_index && !is_discarded;
         index++) {
        const TransactionSpan *transaction = get_transaction(builder, index);
        append_transaction(builder, block->executions, transaction);
        if (transaction_span_is_compared(transaction) &&
            has_effective_statement(builder, transaction)) {
            block->transaction_count++;
            block->commit_event_index =
                get_execution(builder, transaction->last_index)->end_event_index;
            block->has_read_only_rollback |= !transaction->is_committed;
        }
    }
    return last_transaction_index + 1;
}

static void add_transaction_blocks(const SessionHistoryBuilder *builder) {
    AtomicBlock *block = atomic_block_new(builder->session);
    for (guint next_index = 0; next_index < builder->transactions->len;) {
        next_index = add_transaction_group(builder, block, next_index);
        if (block->transaction_count) {
            g_ptr_array_add(builder->history->blocks, block);
            block = atomic_block_new(builder->session);
        }
    }
    atomic_block_free(block);
}

/* Returns true if the request failed and committed no write. Its client disregards the results of
 * such a request. */
static bool has_failed_without_writes(const SessionHistoryBuilder *builder) {
    bool has_failed = trace_get_session(builder->trace, builder->session)->has_exhausted_retries,
         has_written = false;
    EACH_ITEM (const TransactionSpan, transaction, builder->transactions) {
        has_failed |= transaction->has_failed && !transaction->is_retried;
        for (guint execution_index = transaction->first_index;
             transaction->is_committed && execution_index <= transaction->last_index;
             execution_index++)
            has_written |= execution_has_possible_write(get_execution(builder, execution_index));
    }
    EACH (const StepExecution, execution, builder->executions) {
        has_failed |= execution->response && execution->response->has_sql_error;
        has_written |= execution->response && execution->response->has_committed_write;
    }
    return has_failed && !has_written;
}

/* Updates `block` from the transactions that an application runs inside its steps. The commit of
 * the last writing transaction determines the request's position in the commit order. */
static void add_application_transactions(const SessionHistoryBuilder *builder, AtomicBlock *block) {
    int commit_count = 0;
    bool has_written = false;
    EACH (const StepExecution, execution, builder->trace->executions) {
        if (execution->session != builder->session || !execution->statement_number ||
            execution->is_driver_internal || execution->is_notification_wait)
            continue;
        has_written |= execution_has_possible_write(execution);
        commit_count += execution_is_committed(execution);
        if (has_written && execution_is_committed(execution)) {
            block->commit_event_index = execution->end_event_index;
            block->transaction_count = MAX(block->transaction_count, commit_count);
        }
        has_written &= execution->status_after != TRANSACTION_IDLE;
    }
}

static void add_request_block(const SessionHistoryBuilder *builder) {
    const guint last_index = builder->executions->len - 1;
    mark_active_events(builder, 0, last_index);
    if (has_failed_without_writes(builder))
        return;
    AtomicBlock *block = atomic_block_new(builder->session);
    block->commit_event_index = get_execution(builder, last_index)->end_event_index;
    for (guint next_index = 0; next_index < builder->transactions->len;)
        next_index = add_transaction_group(builder, block, next_index);
    add_application_transactions(builder, block);
    bool is_aborted = trace_get_session(builder->trace, builder->session)->has_exhausted_retries;
    EACH (const StepExecution, execution, builder->trace->executions)
        is_aborted |= execution->session == builder->session && execution->fault_sqlstate;
    if (block->executions->len)
        g_array_index(block->executions, SerialExecution, block->executions->len - 1).has_answer =
            !is_aborted && trace_get_session(builder->trace, builder->session)->has_answer;
    g_ptr_array_add(builder->history->blocks, block);
}

static bool is_delayed_commit(const StepExecution *execution) {
    return execution->fault == FAULT_LATE && execution->status_before == TRANSACTION_IDLE &&
           execution_is_committed(execution);
}

/* Adds a block for `execution`, which ran on a connection that its session had abandoned and is
 * therefore unordered relative to that session's other blocks. */
static void add_delayed_commit_block(TransactionHistory *history, const StepExecution *execution,
                                     int connection_index) {
    AtomicBlock *block = atomic_block_new(execution->session);
    const SerialExecution serial = {.session = execution->session,
                                    .step = execution->step,
                                    .observed_execution = execution,
                                    .is_delayed = true};
    g_array_append_val(block->executions, serial);
    block->connection_index = connection_index;
    block->transaction_count = 1;
    block->commit_event_index = execution->end_event_index;
    g_ptr_array_add(history->blocks, block);
}

static int compare_commit_events(const void *left, const void *right) {
    return (*(AtomicBlock *const *)left)->commit_event_index -
           (*(AtomicBlock *const *)right)->commit_event_index;
}

TransactionHistory *history_new(const Trace *trace) {
    TransactionHistory *history = g_new(TransactionHistory, 1);
    *history = (TransactionHistory){.blocks = g_ptr_array_new_with_free_func(atomic_block_free),
                                    .is_serial = true};
    g_autofree bool *is_event_covered = g_new0(bool, trace->events->len + 1);
    g_autoptr(GPtrArray) executions = g_ptr_array_new();
    for (guint i = 0; i < trace->events->len; i++)
        history->has_faults |= trace_get_event(trace, i)->kind == TRACE_EVENT_CONNECTION_LOST ||
                               trace_get_event(trace, i)->kind == TRACE_EVENT_REPLICATION;
    for (int session = 0; session < (int)trace->sessions->len; session++) {
        g_ptr_array_set_size(executions, 0);
        EACH (StepExecution, execution, trace->executions)
            if (execution->session == session && !execution->statement_number &&
                !is_delayed_commit(execution))
                g_ptr_array_add(executions, execution);
        const guint first_block_index = history->blocks->len;
        g_autoptr(GArray) transactions = transaction_spans_build(trace, executions);
        const SessionHistoryBuilder builder = {trace,        session, executions,
                                               transactions, history, is_event_covered};
        (is_single_atomic_block(&builder) && executions->len ? add_request_block
                                                             : add_transaction_blocks)(&builder);
        /* A delayed commit still precedes the next commit of its session. */
        for (guint i = history->blocks->len; i-- > first_block_index + 1;) {
            AtomicBlock *earlier = history->blocks->pdata[i - 1];
            earlier->commit_event_index =
                MIN(earlier->commit_event_index,
                    ((const AtomicBlock *)history->blocks->pdata[i])->commit_event_index);
        }
    }
    int connection_count = (int)trace->sessions->len;
    EACH (const StepExecution, execution, trace->executions)
        if (is_delayed_commit(execution))
            add_delayed_commit_block(history, execution, connection_count++);
    history->is_serial &= !history->has_faults;
    g_ptr_array_sort(history->blocks, compare_commit_events);
    return history;
}

void history_free(TransactionHistory *history) {
    g_ptr_array_unref(history->blocks);
    g_free(history);
}

static const AtomicBlock *get_atomic_block(const TransactionHistory *history, int index) {
    return history->blocks->pdata[index];
}

void history_init_order(const TransactionHistory *history, int *order) {
    for (int i = 0; i < (int)history->blocks->len; i++)
        order[i] = i;
}

static int compare_block_indexes(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

bool history_advance_order(const TransactionHistory *history, int *order) {
    const int block_count = (int)history->blocks->len;
    for (int execution_index = block_count - 2; execution_index >= 0; execution_index--) {
        /* Finds the smallest later block index that exceeds order[pivot_index] and is the first
         * remaining block of its connection. */
        int successor_index = -1;
        BitSet seen_connections =
            BIT(get_atomic_block(history, order[execution_index])->connection_index);
        for (int later_index = execution_index + 1; later_index < block_count; later_index++) {
            const BitSet connection_bit =
                BIT(get_atomic_block(history, order[later_index])->connection_index);
            if (!(seen_connections & connection_bit) &&
                order[later_index] > order[execution_index] &&
                (successor_index < 0 || order[later_index] < order[successor_index]))
                successor_index = later_index;
            seen_connections |= connection_bit;
        }
        if (successor_index < 0)
            continue;
        const int successor = order[successor_index];
        order[successor_index] = order[execution_index];
        order[execution_index] = successor;
        qsort(order + execution_index + 1, (size_t)(block_count - execution_index - 1),
              sizeof *order, compare_block_indexes);
        return true;
    }
    return false;
}

GArray *history_collect_executions(const TransactionHistory *history, const int *order,
                                   int session) {
    GArray *executions = g_array_new(FALSE, FALSE, sizeof(SerialExecution));
    for (guint i = 0; i < history->blocks->len; i++) {
        const AtomicBlock *block = get_atomic_block(history, order[i]);
        if (session < 0 || block->session == session)
            g_array_append_vals(executions, block->executions->data, block->executions->len);
    }
    return executions;
}

char *history_format_order(const TransactionHistory *history, const Trace *trace,
                           const int *order) {
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < history->blocks->len; i++) {
        const int session = get_atomic_block(history, order[i])->session;
        if (!i || get_atomic_block(history, order[i - 1])->session != session)
            g_string_append_printf(text, "%s%s", i ? ", then " : "",
                                   trace_get_session(trace, session)->name);
    }
    return g_string_free(text, FALSE);
}
