/* Owns a Client for each session of a spec, and evaluates the spec's invariants and expectations
 * for a schedule. A Workload borrows its fixture and spec, and is used by one thread. A function
 * with an `error` parameter returns false and sets `error` on failure. */
#pragma once

#include "fixture/fixture.h"
#include "session/client.h"

typedef struct Workload Workload;

/* Creates the clients for `spec`. Call before `fixture` loads `spec`. */
Workload *workload_new(Fixture *fixture, const Spec *spec);
void workload_free(Workload *workload);

int workload_get_session_count(const Workload *workload);
Client *workload_get_client(const Workload *workload, int session);

/* The next five functions do nothing for a spec without applications. The first two are the
 * fixture's callbacks for starting servers and for releasing database connections. */
[[nodiscard]] bool workload_start_servers(Workload *workload, GError **error);
void workload_detach_backends(Workload *workload);
/* Restarts the servers that have exited. Call before each database reset. */
[[nodiscard]] bool workload_restart_exited_servers(Workload *workload, GError **error);
/* Configures the applications for a schedule at `level`. Call after each database reset. */
[[nodiscard]] bool workload_prepare_applications(Workload *workload, IsolationLevel level,
                                                 bool is_warmup, GError **error);
/* Returns the applications to an idle state. Call after each schedule, including an aborted one. */
[[nodiscard]] bool workload_drain_applications(Workload *workload, GError **error);

/* Restarts the clients, and adds an entry to `trace` for each session, invariant and expectation.
 * Call after each database reset. */
void workload_restart_clients(Workload *workload, Trace *trace);

/* Switches to the fixture's current main connection. Call when the fixture has reconnected during a
 * schedule. */
void workload_refresh_connection(Workload *workload);

/* Checks the `throughout` invariants, and records violations in `trace`. Call after each commit. */
[[nodiscard]] bool workload_check_commit_invariants(Workload *workload, Trace *trace,
                                                    GError **error);

/* Records each session's result in `trace`. Call after every session has ended. */
[[nodiscard]] bool workload_collect_results(Workload *workload, Trace *trace, GError **error);

/* Checks the invariants and expectations. Call after workload_collect_results(). `permutation` is
 * the permutation whose expectations apply, or nullptr. */
[[nodiscard]] bool workload_check_final_state(Workload *workload, Trace *trace,
                                              const Permutation *permutation, GError **error);
[[nodiscard]] bool workload_run_teardown(Workload *workload, GError **error);
