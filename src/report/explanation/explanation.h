/* Describes findings in sentences that all report formats share. The caller frees each returned
 * string. Each `lines` parameter is an array from styled_lines_new(). */
#pragma once

#include "report/explanation/timeline.h"

/* Lists the anomalies and SQLSTATEs observed at `level`, such as "write skew, 40001". Returns "" if
 * no anomaly, invariant violation, error or lock wait occurred. */
char *explanation_format_observations(const LevelFindings *level);
/* Formats the verdict and the observations of `level` for a cell of the verdict matrix. */
char *explanation_format_matrix_cell(const LevelFindings *level);
/* Formats the search coverage of `level`, such as "20 schedules, complete". */
char *explanation_format_coverage(const LevelFindings *level);
/* Formats `violation` as "file:line: title, in 3 of 20 schedules". `total_schedule_count` is 0 for
 * a load test, which omits the counts. */
char *explanation_format_violation(const Violation *violation, int64_t total_schedule_count);
/* Formats the last line of a report: the verdict counts, the schedule count and the elapsed
 * time. */
char *explanation_format_summary(const Findings *findings);

/* Appends the violated invariants of `trace` with their rows, and the reason if the schedule did
 * not finish. If `includes_table_changes` is true and a boolean invariant is violated, also appends
 * the changed rows. */
void explanation_append_final_state(GPtrArray *lines, const Trace *trace,
                                    bool includes_table_changes);
/* Appends a description of `result` if the invariant is violated, and nothing otherwise. */
void explanation_append_invariant_failure(GPtrArray *lines, const InvariantResult *result);
/* Appends the cause of the outcome of `checked_trace`, its differences from the closest serial
 * order, and suggested fixes. */
void explanation_append_causes(GPtrArray *lines, const SpecFindings *spec,
                               const CheckedTrace *checked_trace);

/* Formats a shell command that replays the schedule of `checked_trace`. */
char *explanation_format_replay_command(const Findings *findings,
                                        const CheckedTrace *checked_trace);

/* Appends a note if `level` passes although `checked_trace` has an anomaly, an error or a violated
 * invariant, or did not finish. */
void explanation_append_pass_note(GPtrArray *lines, const LevelFindings *level,
                                  const CheckedTrace *checked_trace);
