#include "application/polling_detection.h"

#include "sql/fingerprint.h"

constexpr int MIN_CYCLE_REPETITION_COUNT = 3;
constexpr int MAX_CYCLE_LENGTH = 16;

uint64_t execution_compute_digest(const StepExecution *execution) {
    uint64_t digest = execution->fingerprint;
    for (guint i = 0; execution->reply && i < execution->reply->len; i++) {
        const StatementResult *result = execution->reply->pdata[i];
        digest = hash_add_string(hash_add_string(digest, result->tag), result->sqlstate);
        for (int row = 0; result->rows && row < result->rows->row_count; row++)
            digest = hash_add_integer(digest, rows_hash_row(result->rows, row));
    }
    return digest;
}

static const StepExecution *get_execution_from_end(const GPtrArray *executions, guint offset) {
    return executions->pdata[executions->len - 1 - offset];
}

static bool has_repeated_cycle(const GPtrArray *executions, guint length) {
    for (guint offset = 0; offset < (MIN_CYCLE_REPETITION_COUNT - 1) * length; offset++) {
        const StepExecution *execution = get_execution_from_end(executions, offset),
                            *earlier = get_execution_from_end(executions, offset + length);
        if (execution->fingerprint != earlier->fingerprint ||
            execution_compute_digest(execution) != execution_compute_digest(earlier) ||
            sql_hash_short_literals(execution->sql) != sql_hash_short_literals(earlier->sql))
            return false;
    }
    return true;
}

PollingCycle polling_cycle_detect(const GPtrArray *executions) {
    for (guint length = 1;
         length <= MAX_CYCLE_LENGTH && MIN_CYCLE_REPETITION_COUNT * length <= executions->len;
         length++) {
        if (!has_repeated_cycle(executions, length))
            continue;
        PollingCycle cycle = {.statement_count = length};
        bool writes = false, commits = false, ends_transaction = false;
        for (guint offset = 0; offset < length; offset++) {
            const StepExecution *execution = get_execution_from_end(executions, offset);
            writes |= execution_has_possible_write(execution);
            commits |= execution_is_committed(execution);
            ends_transaction |= execution->status_after == TRANSACTION_IDLE;
            cycle.digest += execution_compute_digest(execution);
        }
        cycle.is_suspendable =
            !ends_transaction ||
            get_execution_from_end(executions, 0)->status_after == TRANSACTION_IDLE;
        return writes && (commits || !ends_transaction) ? (PollingCycle){0} : cycle;
    }
    return (PollingCycle){0};
}
