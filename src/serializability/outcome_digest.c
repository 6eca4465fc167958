#include "serializability/outcome_digest.h"

#include "base/generated_token.h"
#include "serializability/value_token.h"

/* The tolerance for rounded clocks and for the clock skew of a live server. */
constexpr int CLOCK_TOLERANCE_S = 90;

static bool is_masked_value(const OutcomeMask *mask, const char *value, uint32_t type) {
    if (!value || !mask->min_masked_unix_time ||
        (type != TYPE_TIMESTAMP && type != TYPE_TIMESTAMPTZ))
        return value && mask->masks_uuids && type == TYPE_UUID;
    g_autoptr(GTimeZone) zone = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(value, zone);
    return time && g_date_time_to_unix(time) >= mask->min_masked_unix_time - CLOCK_TOLERANCE_S &&
           g_date_time_to_unix(time) <= g_get_real_time() / G_USEC_PER_SEC + CLOCK_TOLERANCE_S;
}

static uint64_t hash_deterministic_tokens(uint64_t hash, const char *value) {
    for (ValueToken token = {.end = value}; *token.end;) {
        token = value_token_read_lenient(token.end);
        const bool is_identifier = token.end - token.start >= MIN_GENERATED_TOKEN_LENGTH &&
                                   token.start + strcspn(token.start, G_CSET_DIGITS) < token.end;
        hash = hash_add_integer(
            hash, is_identifier || token.kind == VALUE_TOKEN_TIME ? 0 : value_token_hash(&token));
    }
    return hash;
}

static uint64_t hash_masked_rows(const Rows *rows, const OutcomeMask *mask) {
    uint64_t sum = 0;
    for (int row = 0; rows && row < rows->row_count; row++) {
        uint64_t hash = 1;
        for (int column = 0; column < rows->column_count; column++) {
            const char *value = rows_get_cell(rows, row, column);
            hash = value && mask->masks_application_values
                       ? hash_deterministic_tokens(hash, value)
                       : hash_add_string(
                             hash, is_masked_value(mask, value, rows->columns[column].type_oid)
                                       ? ""
                                       : value);
        }
        sum += hash;
    }
    return sum;
}

void outcome_digest_init(const Trace *trace, const OutcomeMask *mask, OutcomeDigest *outcome) {
    *outcome = (OutcomeDigest){.session_count = (int)trace->sessions->len};
    EACH (const StepExecution, execution, trace->executions) {
        if ((execution->step == STEP_ROLLBACK && !execution->fault_sqlstate) ||
            execution->is_driver_internal)
            continue;
        uint64_t hash =
            hash_add_string(hash_add_integer(outcome->session_digests[execution->session],
                                             (uint64_t)execution->step),
                            execution->fault_sqlstate);
        for (guint i = 0; execution->reply && i < execution->reply->len; i++) {
            const StatementResult *result = execution->reply->pdata[i];
            hash = hash_add_integer(
                hash_add_string(hash_add_string(hash, result->tag), result->sqlstate),
                hash_masked_rows(result->rows, mask));
        }
        outcome->session_digests[execution->session] = hash;
    }
    EACH (const TableChange, change, trace->table_changes)
        if (change->added_rows->row_count || change->removed_rows->row_count)
            outcome->table_digest += hash_add_integer(
                hash_add_string(hash_masked_rows(change->added_rows, mask), change->name),
                hash_masked_rows(change->removed_rows, mask));
}

uint64_t outcome_digest_hash(const OutcomeDigest *outcome) {
    uint64_t hash = outcome->table_digest;
    for (int i = 0; i < outcome->session_count; i++)
        hash = hash_add_integer(hash, outcome->session_digests[i]);
    return hash;
}
