#include "suites.h"

#include "application/connection_slots.h"
#include "application/determinism_log.h"
#include "application/http_template.h"
#include "application/polling_detection.h"
#include "spec/spec_loader.h"
#include "sql/fingerprint.h"
#include "trace_builder.h"

#include <jansson.h>

/* In `statements`, a digit is a read that returns that digit, 'w' is a write, and 'b', 'c' and 'r'
 * are BEGIN, COMMIT and ROLLBACK. */
static const struct {
    const char *statements;
    guint cycle_length;
} POLLING_CASES[] = {
    {"00", 0},     {"000", 1},       {"w1000", 1}, {"001", 0},       {"010101", 2},    {"www", 0},
    {"0w0w0w", 0}, {"b0cb0cb0c", 3}, {"bwww", 0},  {"bwcbwcbwc", 0}, {"bwrbwrbwr", 3},
};

START_TEST(polling_cycle_repeats_without_retained_writes) {
    g_autoptr(Trace) trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 1);
    g_autoptr(GPtrArray) executions = g_ptr_array_new();
    for (const char *cursor = POLLING_CASES[_i].statements; *cursor; cursor++) {
        const char reply[] = {*cursor, '\0'};
        const char *keyword = *cursor == 'b' ? "BEGIN" : *cursor == 'c' ? "COMMIT" : "ROLLBACK";
        const ExecutionDescription description =
            g_ascii_isdigit(*cursor)
                ? (ExecutionDescription){0, "s", "SELECT a FROM t", "SELECT 1", reply, "t", nullptr}
            : *cursor == 'w'
                ? (ExecutionDescription){0, "s", "DELETE FROM t", "DELETE 1", nullptr, nullptr, "t"}
                : (ExecutionDescription){0, "s", keyword, keyword, nullptr, nullptr, nullptr};
        StepExecution *execution = test_trace_add_execution(trace, description);
        execution->fingerprint = sql_compute_fingerprint(description.sql);
        g_ptr_array_add(executions, execution);
    }
    ck_assert_uint_eq(polling_cycle_detect(executions).statement_count,
                      POLLING_CASES[_i].cycle_length);
}

START_TEST(determinism_log_finds_action_by_either_digest) {
    DeterminismLog *log = determinism_log_new();
    determinism_log_record_action(
        log, (DeterminismKey){1, 2},
        &(ApplicationAction){APPLICATION_ACTION_STATEMENT, 7, 1, "TABLE t"});
    determinism_log_record_action(log, (DeterminismKey){0, 0},
                                  &(ApplicationAction){.kind = APPLICATION_ACTION_RESPONSE});
    ck_assert_str_eq(determinism_log_find_action(log, (DeterminismKey){1, 9})->sql, "TABLE t");
    ck_assert_uint_eq(determinism_log_find_action(log, (DeterminismKey){9, 2})->fingerprint, 7);
    ck_assert_ptr_null(determinism_log_find_action(log, (DeterminismKey){9, 0}));
    determinism_log_free(log);
}

START_TEST(connection_retains_slot_only_during_transaction) {
    g_autoptr(GArray) slots = g_array_new(FALSE, TRUE, sizeof(ConnectionSlot));
    ck_assert_uint_eq(connection_slots_acquire_index(slots, 5), 0);
    connection_slots_acquire(slots, 6)->is_in_transaction = true;
    ck_assert_uint_eq(connection_slots_acquire_index(slots, 5), 1);
    ck_assert_uint_eq(connection_slots_acquire_index(slots, 6), 0);
    ck_assert(connection_slots_merge_flags(slots).is_in_transaction);
    connection_slots_acquire(slots, 6)->is_in_transaction = false;
    ck_assert_uint_eq(connection_slots_acquire_index(slots, 5), 0);
}

/* Renders `request`, the spec text after `http POST`, with the variable v set to `value`. */
[[nodiscard]] static bool render_request(const char *request, VariableValue value,
                                         RenderedHttpRequest *rendered) {
    g_autofree char *spec = g_strconcat(
        "session s serve { x } step a { SELECT 1 } into v step b http POST ", request, nullptr);
    g_autoptr(SourceFile) source = source_file_new("t.spec", spec);
    g_autoptr(GPtrArray) variants = spec_parse_source(source, nullptr, nullptr);
    const Step *step = session_def_get_step(spec_get_session(variants->pdata[0], 0)->def, 1);
    return http_request_render(step->http_request, &(VariableBindings){0},
                               &(SessionVariables){.declared_values = &value}, rendered, nullptr);
}

START_TEST(http_template_escapes_values_in_path_and_body) {
    g_autoptr(GRand) rng = g_rand_new_with_seed((guint32)_i);
    char value[12] = "x";
    for (size_t i = 1; i + 1 < sizeof value; i++)
        value[i] = "\"\\/?&=#% {}\n,a1"[g_rand_int_range(rng, 0, 15)];
    g_auto(RenderedHttpRequest) rendered;
    ck_assert(render_request("\"/{{v}}\" { [{{v}}, \"\\\"{{v}}\"] }",
                             (VariableValue){value, TYPE_TEXT}, &rendered));
    g_autofree char *path_value = g_uri_unescape_string(rendered.path + 1, nullptr);
    ck_assert_str_eq(path_value, value);
    ck_assert_ptr_null(strpbrk(rendered.path + 1, "/?&=#"));
    json_auto_t *body = json_loads(rendered.body, 0, nullptr);
    ck_assert_uint_eq(json_array_size(body), 2);
    ck_assert_str_eq(json_string_value(json_array_get(body, 0)), value);
    ck_assert_str_eq(json_string_value(json_array_get(body, 1)) + 1, value);
}

START_TEST(http_template_rejects_header_injection) {
    char value[] = "a\r\nCookie: b";
    g_auto(RenderedHttpRequest) rendered;
    ck_assert(
        !render_request("\"/\" header \"X: {{v}}\"", (VariableValue){value, TYPE_TEXT}, &rendered));
}

void add_application_tests(TCase *tests) {
    tcase_add_loop_test(tests, polling_cycle_repeats_without_retained_writes, 0,
                        G_N_ELEMENTS(POLLING_CASES));
    tcase_add_test(tests, determinism_log_finds_action_by_either_digest);
    tcase_add_test(tests, connection_retains_slot_only_during_transaction);
    tcase_add_loop_test(tests, http_template_escapes_values_in_path_and_body, 0, 30);
    tcase_add_test(tests, http_template_rejects_header_injection);
}
