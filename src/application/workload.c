#include "application/workload.h"

#include "application/application_client.h"
#include "application/drain.h"
#include "fixture/statement_classifier.h"
#include "session/assertions.h"
#include "session/sql_client.h"

struct Workload {
    Fixture *fixture;
    const Spec *spec;
    GPtrArray *clients;
    GPtrArray *processes; /* the ApplicationProcess of each client that has one */
    VariableBindings bindings;
    unsigned fixture_generation;
};

static void client_free(void *data) {
    Client *client = data;
    client->methods->free(client);
}

Workload *workload_new(Fixture *fixture, const Spec *spec) {
    Workload *workload = g_new(Workload, 1);
    *workload = (Workload){.fixture = fixture,
                           .spec = spec,
                           .clients = g_ptr_array_new_with_free_func(client_free),
                           .processes = g_ptr_array_new()};
    bindings_init(&workload->bindings);
    EACH (const Session, session, spec->sessions)
        g_ptr_array_add(
            workload->clients,
            session->def->has_application
                ? application_client_new(session, fixture, &workload->bindings, workload->processes)
                : sql_client_new(session, fixture, &workload->bindings));
    return workload;
}

bool workload_start_servers(Workload *workload, GError **error) {
    EACH (ApplicationProcess, process, workload->processes)
        if (process->session->def->serve_command &&
            !application_process_start_server(process, error))
            return false;
    return true;
}

/* A server's startup writes are part of the initial state, so restarting such a server requires a
 * new setup. */
bool workload_restart_exited_servers(Workload *workload, GError **error) {
    EACH (ApplicationProcess, process, workload->processes) {
        if (!application_process_needs_server(process))
            continue;
        if (classifier_has_startup_writes(workload->fixture))
            fixture_invalidate_setup(workload->fixture);
        else if (!application_process_start_server(process, error))
            return false;
    }
    return true;
}

bool workload_prepare_applications(Workload *workload, IsolationLevel level, bool is_warmup,
                                   GError **error) {
    EACH (Client, client, workload->clients)
        if (client->application_methods)
            application_client_set_warmup(client, is_warmup);
    EACH (ApplicationProcess, process, workload->processes)
        if (!application_process_set_isolation(process, level, error))
            return false;
    return true;
}

bool workload_drain_applications(Workload *workload, GError **error) {
    return drain_applications(workload->processes, error);
}

void workload_detach_backends(Workload *workload) {
    EACH (const ApplicationProcess, process, workload->processes)
        if (process->proxy)
            proxy_detach_backends(process->proxy);
}

void workload_free(Workload *workload) {
    g_ptr_array_unref(workload->clients);
    g_ptr_array_unref(workload->processes);
    bindings_clear(&workload->bindings);
    g_free(workload);
}

int workload_get_session_count(const Workload *workload) {
    return (int)workload->clients->len;
}

Client *workload_get_client(const Workload *workload, int session) {
    return workload->clients->pdata[session];
}

void workload_refresh_connection(Workload *workload) {
    workload->bindings.connection = fixture_get_main_connection(workload->fixture);
}

void workload_restart_clients(Workload *workload, Trace *trace) {
    if (workload->fixture_generation != fixture_get_generation(workload->fixture))
        bindings_invalidate_caches(&workload->bindings);
    workload->fixture_generation = fixture_get_generation(workload->fixture);
    workload->bindings.redirected_generators =
        fixture_get_spec_properties(workload->fixture)->redirected_generators;
    workload_refresh_connection(workload);
    EACH (Client, client, workload->clients) {
        const SessionResult result = {.name = client->name};
        g_array_append_val(trace->sessions, result);
        client->methods->restart_request(client);
    }
    EACH (const Invariant, invariant, workload->spec->invariants) {
        const InvariantResult result = invariant_create_result(invariant);
        g_array_append_val(trace->invariants, result);
    }
    g_array_set_size(trace->expectations, workload->spec->expectations->len);
}

bool workload_check_commit_invariants(Workload *workload, Trace *trace, GError **error) {
    EACH (const Invariant, invariant, workload->spec->invariants) {
        InvariantResult *result = trace_get_invariant(trace, invariant_index);
        if (!invariant->is_checked_throughout || result->is_violated)
            continue;
        if (!assertions_check_invariant(&workload->bindings, invariant, result,
                                        &trace->skipped_check_count, error))
            return false;
        if (result->is_violated)
            trace_add_event(trace, TRACE_EVENT_INVARIANT_VIOLATED, nullptr)->invariant_index =
                (int)invariant_index;
    }
    return true;
}

bool workload_collect_results(Workload *workload, Trace *trace, GError **error) {
    EACH (Client, client, workload->clients)
        if (!client->methods->collect_result(client, trace_get_session(trace, (int)client_index),
                                             error))
            return false;
    return true;
}

bool workload_check_final_state(Workload *workload, Trace *trace, const Permutation *permutation,
                                GError **error) {
    EACH (const Invariant, invariant, workload->spec->invariants)
        if (!assertions_check_invariant(&workload->bindings, invariant,
                                        trace_get_invariant(trace, invariant_index), nullptr,
                                        error))
            return false;
    return assertions_check_expectations(&workload->bindings, workload->spec, trace, permutation,
                                         error);
}

bool workload_run_teardown(Workload *workload, GError **error) {
    return assertions_run_teardown(&workload->bindings, workload->fixture, error);
}
