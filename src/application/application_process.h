/* Owns the operating-system processes of one session, and the proxy through which they connect to
 * the database. Only these functions modify an ApplicationProcess. All sessions' processes are used
 * by the same thread. */
#pragma once

#include "fixture/fixture.h"
#include "process/http_client.h"
#include "session/variable_bindings.h"
#include "setup/command_environment.h"
#include "trace/trace.h"

typedef struct {
    Fixture *fixture;
    const Session *session;
    const GPtrArray *all_processes; /* every session's ApplicationProcess, including this one */
    IsolationLevel isolation_level; /* ISOLATION_LEVEL_COUNT during setup */
    Proxy *proxy;                   /* nullptr until first use */
    Subprocess *server;             /* the `serve` process; nullptr until started */
    int port;
    const char *host;
    bool is_cold; /* true until the server has completed a schedule */
    HttpClient *http_client;

    Subprocess *command;       /* the running command of an `exec` step, or nullptr */
    const Step *step;          /* the current step, or nullptr */
    char *request_description; /* the command line or HTTP request of `step` */
    /* The proxy's counters at the start of `step`. */
    ProxyStats initial_proxy_stats;
} ApplicationProcess;

void application_process_init(ApplicationProcess *process, Fixture *fixture, const Session *session,
                              const GPtrArray *all_processes);
void application_process_clear(ApplicationProcess *process);

/* Returns true if the session declares `serve` and that server is not running. Also clears the
 * server's log. */
bool application_process_needs_server(ApplicationProcess *process);
/* Starts the `serve` command, and waits until its port accepts connections. */
[[nodiscard]] bool application_process_start_server(ApplicationProcess *process, GError **error);
/* Records that the server, if one is running, has completed a schedule. */
void application_process_mark_warm(ApplicationProcess *process);
/* Sets `level` as the default isolation level of the application's connections, and clears the HTTP
 * cookies. Call before each schedule. */
[[nodiscard]] bool application_process_set_isolation(ApplicationProcess *process,
                                                     IsolationLevel level, GError **error);

/* Starts the command or HTTP request of `step`, unless `step` is already the current step. */
[[nodiscard]] bool application_process_start_step(ApplicationProcess *process, const Step *step,
                                                  const VariableBindings *bindings,
                                                  const SessionVariables *own_variables,
                                                  GError **error);
/* Waits up to `timeout_us` for I/O on the processes and the proxy, and handles that I/O. */
[[nodiscard]] bool application_process_poll_io(ApplicationProcess *process, int64_t timeout_us,
                                               GError **error);
bool application_process_has_responded(const ApplicationProcess *process);
/* Ends the current step and returns its response. `timeout_reason` is nullptr if the application
 * has responded, and otherwise explains the abort. The caller frees the result and `*output`. */
StepResponse *application_process_take_response(ApplicationProcess *process,
                                                const char *timeout_reason, char **output);
/* Ends the current step without a response: kills its command, or cancels its HTTP request. */
void application_process_end_step(ApplicationProcess *process);

/* Terminates the command and the server, and waits until their backends have released all locks. */
[[nodiscard]] bool application_process_stop(ApplicationProcess *process, GError **error);
