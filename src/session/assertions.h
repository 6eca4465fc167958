/* Evaluates the SQL of invariants and expectations on `bindings->connection`. A violated assertion
 * is recorded as a result; a function returns false and sets `error` only if the SQL cannot be
 * evaluated. */
#pragma once

#include "fixture/fixture.h"
#include "session/variable_bindings.h"
#include "trace/trace.h"

/* Returns the initial, unviolated result for `invariant`. */
InvariantResult invariant_create_result(const Invariant *invariant);

/* Evaluates `invariant` into `result`, unless `result` is already violated. Pass
 * `skipped_check_count` while sessions are running: a check that would block on a lock is then
 * skipped and counted there. Otherwise pass nullptr. */
[[nodiscard]] bool assertions_check_invariant(VariableBindings *bindings,
                                              const Invariant *invariant, InvariantResult *result,
                                              int *skipped_check_count, GError **error);

/* Fills in `trace->expectations` for the expectations that apply to `trace->level` and
 * `permutation`, which may be nullptr. */
[[nodiscard]] bool assertions_check_expectations(VariableBindings *bindings, const Spec *spec,
                                                 Trace *trace, const Permutation *permutation,
                                                 GError **error);

/* Runs the spec's top-level teardown if that can do more than drop objects, for example raise an
 * error. */
[[nodiscard]] bool assertions_run_teardown(VariableBindings *bindings, const Fixture *fixture,
                                           GError **error);
