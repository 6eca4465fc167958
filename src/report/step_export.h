/* Exports the executions of a schedule as steps of plain SQL. Each connection slot of a session
 * becomes a separate session. */
#pragma once

#include "checker/findings.h"

/* Appends the session definitions to `sessions`. Appends the permutation items to `permutation`,
 * followed by an expectation for each failed application response. */
void step_export_append_sessions(GString *sessions, GString *permutation,
                                 const CheckedTrace *checked_trace);
