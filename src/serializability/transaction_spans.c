#include "serializability/transaction_spans.h"

bool execution_is_final_attempt(const Trace *trace, const StepExecution *execution) {
    EACH (const StepExecution, later, trace->executions)
        if (later->session == execution->session && later->attempt > execution->attempt &&
            later->step >= STEP_SETUP && later->step <= execution->step)
            return false;
    return true;
}

static bool is_transaction_end(const StepExecution *execution) {
    return execution->status_after == TRANSACTION_IDLE || execution->fault_sqlstate ||
           reply_has_tag(execution->reply, "COMMIT") ||
           (reply_has_tag(execution->reply, "ROLLBACK") &&
            !sql_summary_has_kind(&execution->sql_summary, STATEMENT_ROLLBACK_TO));
}

static bool is_writing_statement(const StepExecution *execution) {
    return !execution->is_skipped && execution->footprint &&
           (footprint_has_property(execution->footprint, SQL_PROPERTY_SCHEMA_CHANGE) ||
            footprint_has_access(execution->footprint, ACCESS_WRITE));
}

static bool is_retried_execution(const Trace *trace, const StepExecution *execution,
                                 int last_attempt) {
    return execution->next_action == NEXT_ACTION_RETRY ||
           (execution->attempt < last_attempt && execution->step >= STEP_SETUP &&
            !execution_is_final_attempt(trace, execution));
}

static GArray *split_transactions(const Trace *trace, const GPtrArray *executions) {
    GArray *transactions = g_array_new(FALSE, FALSE, sizeof(TransactionSpan));
    TransactionSpan span = {0};
    EACH (const StepExecution, execution, executions) {
        span.has_failed |= execution->fault_sqlstate || reply_get_error(execution->reply);
        span.has_writes |= is_writing_statement(execution);
        span.is_retried |= is_retried_execution(
            trace, execution,
            ((const StepExecution *)executions->pdata[executions->len - 1])->attempt);
        if (!is_transaction_end(execution) && execution_index + 1 < executions->len)
            continue;
        span.last_index = execution_index;
        span.is_committed = execution_is_committed(execution) ||
                            (execution->is_skipped && execution->status_before == TRANSACTION_IDLE);
        g_array_append_val(transactions, span);
        span = (TransactionSpan){.first_index = execution_index + 1};
    }
    return transactions;
}

static bool is_read_in_autocommit(const StepExecution *execution) {
    return execution->step >= 0 && execution->status_before == TRANSACTION_IDLE &&
           execution_is_committed(execution) && execution->next_action == NEXT_ACTION_CONTINUE &&
           !is_writing_statement(execution);
}

/* Records in `reads_by_table` the tables that `execution` reads in autocommit mode. Returns the
 * earliest recorded read, in the same attempt, of a table that `execution` writes, or nullptr. This
 * detects dependencies in SQL with literal values, where no variable links the write to the
 * read. */
static const StepExecution *find_source_read(GHashTable *reads_by_table,
                                             const StepExecution *execution) {
    const StepExecution *earliest = nullptr;
    for (guint i = 0;
         execution->footprint && !execution->is_skipped && i < execution->footprint->accesses->len;
         i++) {
        const DataAccess *access = &g_array_index(execution->footprint->accesses, DataAccess, i);
        void *table = GSIZE_TO_POINTER(access->object);
        const StepExecution *read =
            access->kind == ACCESS_WRITE ? g_hash_table_lookup(reads_by_table, table) : nullptr;
        if (access->kind == ACCESS_READ && is_read_in_autocommit(execution))
            g_hash_table_insert(reads_by_table, table, (StepExecution *)execution);
        if (read && read->attempt == execution->attempt)
            earliest = execution_select_earlier(earliest, read);
    }
    return earliest;
}

static void group_dependent_transactions(GArray *transactions, const GPtrArray *executions) {
    g_autoptr(GHashTable) reads_by_table = g_hash_table_new(nullptr, nullptr);
    EACH_ITEM (const TransactionSpan, transaction, transactions) {
        guint earliest_index = transaction->first_index;
        for (guint execution_index = transaction->first_index;
             execution_index <= transaction->last_index; execution_index++) {
            const StepExecution *execution = executions->pdata[execution_index];
            const StepExecution *source = execution_select_earlier(
                execution->source_execution, find_source_read(reads_by_table, execution));
            while (source && earliest_index > 0 &&
                   ((const StepExecution *)executions->pdata[earliest_index])->start_event_index >
                       source->start_event_index)
                earliest_index--;
        }
        for (guint earlier_index = transaction_index;
             earlier_index-- > 0 &&
             g_array_index(transactions, TransactionSpan, earlier_index).last_index >=
                 earliest_index;)
            g_array_index(transactions, TransactionSpan, earlier_index).is_grouped_with_next = true;
    }
}

GArray *transaction_spans_build(const Trace *trace, const GPtrArray *executions) {
    GArray *transactions = split_transactions(trace, executions);
    group_dependent_transactions(transactions, executions);
    return transactions;
}

bool transaction_span_is_compared(const TransactionSpan *transaction) {
    return transaction->is_committed ||
           !(transaction->has_failed || transaction->has_writes || transaction->is_retried);
}

bool execution_is_control_only(const StepExecution *execution) {
    for (guint i = 0; execution->reply && i < execution->reply->len; i++) {
        const char *tag = ((const StatementResult *)execution->reply->pdata[i])->tag;
        if (!tag || !(word_list_contains(tag, "BEGIN SET PREPARE ROLLBACK") ||
                      g_str_equal(tag, "START TRANSACTION")))
            return false;
    }
    return true;
}
