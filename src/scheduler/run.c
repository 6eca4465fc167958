#include "scheduler/run.h"

static GQuark get_run_abort_quark(void) {
    return g_quark_from_static_string("pgweave-run-abort");
}

bool run_set_abort_error(const Run *run, RunAbortCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error_literal(run->error, get_run_abort_quark(), (int)code, message);
    return false;
}

bool run_has_abort_code(const Run *run, RunAbortCode code) {
    return g_error_matches(*run->error, get_run_abort_quark(), (int)code);
}

SessionStatus run_get_session_status(const Run *run, int session) {
    const Client *client = run_get_client(run, session);
    return client->methods->get_status(client);
}

bool run_prestart_applications(const Run *run, BitSet sessions) {
    EACH_BIT (session, sessions) {
        Client *client = run_get_client(run, session);
        if (client->application_methods &&
            !client->application_methods->prestart_process(client, run->error))
            return false;
    }
    return true;
}

SchedulerAction action_build_for_execution(const StepExecution *execution,
                                           SchedulerActionKind kind) {
    g_assert(execution);
    return (SchedulerAction){.kind = kind,
                             .session = execution->session,
                             .step = execution->step,
                             .attempt = execution->attempt,
                             .value = MAX(execution->statement_number - 1, 0)};
}
