#include "suites.h"
#include "trace_builder.h"

#include "dpor/value_naming.h"

static const uint64_t TABLE = 7, SEQUENCE = 8;

/* Sessions 0 and 1 insert `rows` in the order that `first_session` starts. Returns the digest of
 * session 0's row. The sequence has generated the values 5 and 6. */
static uint64_t hash_inserted_row(const char *const rows[2], int first_session) {
    g_autoptr(Trace) trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    const GeneratedColumn column = {TABLE, "id", SEQUENCE, 5, 6};
    g_array_append_val(trace->generated_columns, column);
    const ReductionConfig config = {};
    g_autoptr(ValueNamer) namer = value_namer_new(trace, &config);
    uint64_t digests[2];
    for (int i = 0; i < 2; i++) {
        const int session = (first_session + i) % 2;
        StepExecution *execution = trace_add_execution(trace, session, 0, 1, TRANSACTION_IDLE);
        execution->clock_tick = i + 1;
        const ValueSource source = {session, execution, &TABLE, 1, nullptr};
        value_namer_add_clock_tick(namer, &source);
        digests[session] = value_namer_hash_row(namer, &source, rows[i], true);
    }
    return digests[0];
}

/* The first and the second row to be inserted, and whether they differ only in generated values. */
static const struct {
    const char *rows[2];
    bool is_equivalent;
} ROW_PAIRS[] = {
    {{"{\"id\":5,\"n\":1}", "{\"id\":6,\"n\":1}"}, true},
    {{"{\"at\":\"2030-01-01T00:00:00.01001+00:00\"}",
      "{\"at\":\"2030-01-01T00:00:00.01002+00:00\"}"},
     true},
    {{"{\"at\":\"2030-01-01T00:00:00.01001+00:00\"}",
      "{\"at\":\"2030-01-02T00:00:00.01002+00:00\"}"},
     false},
    {{"{\"id\":5,\"n\":5}", "{\"id\":6,\"n\":6}"}, false},
    {{"{\"id\":1}", "{\"id\":2}"}, false},
    {{"{\"doc\":{\"id\":5}}", "{\"doc\":{\"id\":6}}"}, false},
    {{"{\"text\":\"\\\",\\\"id\\\":5\"}", "{\"text\":\"\\\",\\\"id\\\":6\"}"}, false},
    {{"{\"n\":1.00000000000000000001}", "{\"n\":1.00000000000000000002}"}, false},
    {{"{\"text\":\"cut off at a", "{\"text\":\"cut off at b"}, false},
};

START_TEST(only_generated_values_are_renamed) {
    ck_assert_msg((hash_inserted_row(ROW_PAIRS[_i].rows, 0) ==
                   hash_inserted_row(ROW_PAIRS[_i].rows, 1)) == ROW_PAIRS[_i].is_equivalent,
                  "%s", ROW_PAIRS[_i].rows[0]);
}

void add_value_naming_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_generated_values_are_renamed, 0, G_N_ELEMENTS(ROW_PAIRS));
}
