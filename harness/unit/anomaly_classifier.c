#include "suites.h"
#include "trace_builder.h"

#include "serializability/anomaly_classifier.h"

enum { SESSION_A, SESSION_B };

static void append_begin(Trace *trace, int session) {
    test_trace_add_execution(trace, (ExecutionDescription){session, "begin", "BEGIN", "BEGIN"});
}

static void append_commit(Trace *trace, int session) {
    test_trace_add_execution(trace, (ExecutionDescription){session, "commit", "COMMIT", "COMMIT"});
}

static void append_query(Trace *trace, int session, const char *sql, const char *rows) {
    test_trace_add_execution(
        trace, (ExecutionDescription){session, "look", sql, "SELECT 1", rows, .read_table = "t"});
}

static void append_update(Trace *trace, int session) {
    test_trace_add_execution(trace, (ExecutionDescription){session, "save", "UPDATE t SET v = 1",
                                                           "UPDATE 1", .read_table = "t",
                                                           .written_table = "t"});
}

/* Asserts that `trace` is classified as `expected_anomaly`, and takes ownership of `trace`.
 * `changed_rows` holds the row that each session replaces when it runs in isolation. */
static void assert_classification(Trace *trace, const char *const changed_rows[2],
                                  BitSet mismatched_sessions, AnomalyKind expected_anomaly,
                                  const char *expected_cause_substring) {
    g_autoptr(CheckedTrace) checked_trace = checked_trace_new(nullptr, trace, nullptr);
    g_autoptr(TransactionHistory) history = history_new(trace);
    g_autoptr(Trace) first_trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    g_autoptr(Trace) second_trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    test_trace_add_table_change(first_trace, "t", changed_rows[SESSION_A], "9");
    test_trace_add_table_change(second_trace, "t", changed_rows[SESSION_B], "9");
    checked_trace->comparison = serial_comparison_new();
    checked_trace->comparison->mismatched_sessions = mismatched_sessions;
    classify_anomaly(checked_trace,
                     &(AnomalyClassifierInput){
                         .history = history, .single_session_traces = {first_trace, second_trace}});
    ck_assert_str_eq(anomaly_get_name(checked_trace->anomaly), anomaly_get_name(expected_anomaly));
    ck_assert_msg(expected_cause_substring
                      ? strstr(checked_trace->anomaly_cause, expected_cause_substring) != nullptr
                      : !checked_trace->anomaly_cause,
                  "%s", checked_trace->anomaly_cause);
}

static Trace *build_read_then_write_trace(void) {
    Trace *trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    for (int session = SESSION_A; session <= SESSION_B; session++) {
        append_begin(trace, session);
        append_query(trace, session, "SELECT v FROM t", "0");
    }
    for (int session = SESSION_A; session <= SESSION_B; session++) {
        append_update(trace, session);
        append_commit(trace, session);
    }
    return trace;
}

static Trace *build_reads_spanning_commit_trace(const char *first_sql, const char *second_sql) {
    Trace *trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    append_begin(trace, SESSION_A);
    append_query(trace, SESSION_A, first_sql, "0");
    append_update(trace, SESSION_B);
    append_query(trace, SESSION_A, second_sql, "1");
    append_commit(trace, SESSION_A);
    return trace;
}

START_TEST(classifies_writes_of_one_row_as_lost_update) {
    assert_classification(build_read_then_write_trace(), (const char *[]){"1", "1"}, 0,
                          ANOMALY_LOST_UPDATE, "b read a row of t (look), a changed");
}

START_TEST(classifies_writes_of_different_rows_as_write_skew) {
    assert_classification(build_read_then_write_trace(), (const char *[]){"1", "2"}, 0,
                          ANOMALY_WRITE_SKEW, "wrote different rows");
}

START_TEST(classifies_reads_spanning_commit) {
    const char *const changed_rows[] = {"", "1"};
    assert_classification(build_reads_spanning_commit_trace("SELECT v FROM t", "select  v from t"),
                          changed_rows, BIT(SESSION_A), ANOMALY_NON_REPEATABLE_READ,
                          "got 0 (look), then 1 (look)");
    assert_classification(
        build_reads_spanning_commit_trace("SELECT count(*) FROM t", "SELECT count(*) FROM t"),
        changed_rows, BIT(SESSION_A), ANOMALY_PHANTOM, "which rows match");
    assert_classification(build_reads_spanning_commit_trace("SELECT v FROM t", "SELECT w FROM t"),
                          changed_rows, BIT(SESSION_A), ANOMALY_READ_SKEW, "two states");
}

START_TEST(classifies_as_other_if_no_rule_applies) {
    Trace *trace = test_trace_new(ISOLATION_LEVEL_READ_COMMITTED, 2);
    append_update(trace, SESSION_A);
    append_update(trace, SESSION_B);
    assert_classification(trace, (const char *[]){"1", "1"}, 0, ANOMALY_OTHER, nullptr);
}

void add_anomaly_classifier_tests(TCase *tests) {
    tcase_add_test(tests, classifies_writes_of_one_row_as_lost_update);
    tcase_add_test(tests, classifies_writes_of_different_rows_as_write_skew);
    tcase_add_test(tests, classifies_reads_spanning_commit);
    tcase_add_test(tests, classifies_as_other_if_no_rule_applies);
}
