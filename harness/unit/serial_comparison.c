#include "suites.h"
#include "trace_builder.h"

#include "serializability/serial_comparison.h"

/* Returns a trace of one session that reads `read_rows` and replaces the row (1, 0) with
 * `added_rows`. */
static Trace *build_trace(const char *read_rows, const char *added_rows) {
    Trace *trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 1);
    test_trace_add_execution(trace,
                             (ExecutionDescription){0, "read", "TABLE t", "SELECT 1", read_rows});
    test_trace_add_table_change(trace, "t", "1,0", added_rows);
    return trace;
}

/* Each run is a pair of arguments for build_trace(). A comma separates values, so no value contains
 * one. */
static const struct {
    const char *observed[2], *serial[2], *variant[2];
    NondeterminismSources sources;
    const char *expected_subject;
} CASES[] = {
    {{"5", "1,1"}, {"5", "1,1"}, {nullptr}, {0}, ""},
    {{"5;6", "1,1;2,2"}, {"6;5", "2,2;1,1"}, {nullptr}, {0}, ""},
    {{"5", "1,1"}, {"6", "1,1"}, {nullptr}, {0}, "read"},
    {{"5;5", "1,1"}, {"5", "1,1"}, {nullptr}, {0}, "read"},
    {{"5", "1,1"}, {"5", "1,2"}, {nullptr}, {0}, "table t"},
    {{"2", "2,7"}, {"1", "1,7"}, {"1010", "1010,7"}, {.has_generated_ids = true}, ""},
    {{"2", "2,7"}, {"1", "1,8"}, {"1010", "1010,8"}, {.has_generated_ids = true}, "table t"},
    {{"2", "3,7"}, {"1", "1,7"}, {"1010", "1010,7"}, {.has_generated_ids = true}, "read"},
    {{"0", "{4 3}"}, {"0", "{1 2}"}, {"0", "{1010 1011}"}, {.has_generated_ids = true}, ""},
    {{"0", "{2}"}, {"0", "{1 2}"}, {"0", "{1010 1011}"}, {.has_generated_ids = true}, "table t"},
    {{"0", "n: 8 at: 1700.101"},
     {"0", "n: 8 at: 1700.104"},
     {"0", "n: 8 at: 1700.107"},
     {.has_real_clock = true},
     ""},
    {{"0", "n: 9 at: 1700.101"},
     {"0", "n: 8 at: 1700.104"},
     {"0", "n: 8 at: 1700.107"},
     {.has_real_clock = true},
     "table t"},
    {{"0", "8.0031"}, {"0", "8.0012"}, {"0", "8.0045"}, {.has_real_clock = true}, ""},
    {{"0", "9.0031"}, {"0", "8.0012"}, {"0", "8.0045"}, {.has_real_clock = true}, "table t"},
    {{"0", "2030-01-31 10:00:00.1+00"},
     {"0", "2030-01-31 10:00:00.2+00"},
     {"0", "2030-01-31 10:00:00.3+00"},
     {.has_real_clock = true},
     ""},
    {{"0", "2030-01-01 10:00:00.1+00"},
     {"0", "2030-01-31 10:00:00.2+00"},
     {"0", "2030-01-31 10:00:00.3+00"},
     {.has_real_clock = true},
     "table t"},
    {{"0", "7 a1+B2/c3D4e5F6g7H8=="},
     {"0", "7 Zz9yX8wV7uT6sR5qP4=="},
     {"0", "7 /k1L2m3N4o5+P6q7R8=="},
     {0},
     ""},
    {{"0", "6 a1+B2/c3D4e5F6g7H8=="},
     {"0", "7 Zz9yX8wV7uT6sR5qP4=="},
     {"0", "7 /k1L2m3N4o5+P6q7R8=="},
     {0},
     "table t"},
};

static SerialComparison *compare_runs(const Trace *observed, const Trace *serial,
                                      const Trace *variant, NondeterminismSources sources) {
    g_autoptr(GArray) executions = g_array_new(FALSE, FALSE, sizeof(SerialExecution));
    const SerialExecution execution = {.attempt = 1,
                                       .observed_execution = observed->executions->pdata[0],
                                       .is_compared = true,
                                       .has_answer = trace_get_session(observed, 0)->has_answer};
    g_array_append_val(executions, execution);
    SerialComparison *comparison = serial_comparison_new();
    const MismatchSummary mismatch = comparison_find_mismatches(
        &(ComparedRuns){{observed, serial, variant}, executions}, sources, comparison);
    ck_assert_int_eq(mismatch.mismatch_count, comparison->differences->len);
    return comparison;
}

static const char *get_first_subject(const SerialComparison *comparison) {
    return comparison->differences->len
               ? ((const ResultDifference *)comparison->differences->pdata[0])->subject
               : "";
}

START_TEST(comparison_ignores_only_generated_values) {
    g_autoptr(Trace) observed = build_trace(CASES[_i].observed[0], CASES[_i].observed[1]);
    g_autoptr(Trace) serial = build_trace(CASES[_i].serial[0], CASES[_i].serial[1]);
    g_autoptr(Trace) variant =
        CASES[_i].variant[0] ? build_trace(CASES[_i].variant[0], CASES[_i].variant[1]) : nullptr;
    g_autoptr(SerialComparison) comparison =
        compare_runs(observed, serial, variant, CASES[_i].sources);
    ck_assert_str_eq(get_first_subject(comparison), CASES[_i].expected_subject);
    ck_assert_int_eq(comparison->masked_columns->len > 0, variant != nullptr);
}

START_TEST(comparison_uses_only_captured_columns) {
    g_autoptr(Trace) observed = build_trace("1,5;2,2", "1,1");
    g_autoptr(Trace) serial = build_trace("1,6;3,3", "1,1");
    ((StepExecution *)observed->executions->pdata[0])->captured_column_count =
        ((StepExecution *)serial->executions->pdata[0])->captured_column_count = _i;
    g_autoptr(SerialComparison) comparison =
        compare_runs(observed, serial, nullptr, (NondeterminismSources){0});
    ck_assert_str_eq(get_first_subject(comparison), _i == 1 ? "" : "read");
}

START_TEST(comparison_uses_answer_instead_of_step_results) {
    g_autoptr(Trace) observed = build_trace("5", "1,1");
    g_autoptr(Trace) serial = build_trace("6", "1,1");
    trace_get_session(observed, 0)->has_answer = true;
    trace_get_session(observed, 0)->answer = parse_test_rows("yes");
    trace_get_session(serial, 0)->answer = parse_test_rows(_i ? "no" : "yes");
    g_autoptr(SerialComparison) comparison =
        compare_runs(observed, serial, nullptr, (NondeterminismSources){0});
    ck_assert_str_eq(get_first_subject(comparison), _i ? "the answer of a" : "");
}

START_TEST(value_tokens_cover_arbitrary_text) {
    static const char ALPHABET[] = "0123456789-:. Tafx+/e\xc3";
    g_autoptr(GRand) rng = g_rand_new_with_seed((guint32)_i);
    for (int iteration = 0; iteration < 2000; iteration++) {
        g_autoptr(GString) text = g_string_new(iteration % 2 ? "2030-01-31 10:00:0" : "");
        for (int length = g_rand_int_range(rng, 1, 40); length > 0; length--)
            g_string_append_c(text, ALPHABET[g_rand_int_range(rng, 0, sizeof ALPHABET - 1)]);
        for (const char *cursor = text->str; *cursor;) {
            const ValueToken token = value_token_read(cursor);
            ck_assert(token.start == cursor && token.end > cursor &&
                      token.end <= text->str + text->len);
            cursor = token.end;
        }
    }
}

void add_serial_comparison_tests(TCase *tests) {
    tcase_add_loop_test(tests, comparison_ignores_only_generated_values, 0, G_N_ELEMENTS(CASES));
    tcase_add_loop_test(tests, comparison_uses_only_captured_columns, 0, 3);
    tcase_add_loop_test(tests, comparison_uses_answer_instead_of_step_results, 0, 2);
    tcase_add_loop_test(tests, value_tokens_cover_arbitrary_text, 0, 2);
}
