#include "application/application_process.h"

#include "application/http_template.h"
#include "base/interrupt.h"
#include "base/poll_set.h"
#include "fixture/statement_classifier.h"
#include "process/environment.h"
#include "session/session_connection.h"

#include <unistd.h>

/* After this timeout, a wait also handles the I/O of the other sessions' processes. */
constexpr int EXCLUSIVE_POLL_TIMEOUT_US = 2000;
constexpr int PORT_POLL_INTERVAL_US = 5000;
/* The time to wait for the exit status of a server that sent no response. */
constexpr int SERVER_EXIT_TIMEOUT_US = 100000;
constexpr int MIN_HTTP_SERVER_ERROR_STATUS = 500;

[[nodiscard]] static Connection *connect_session(void *context, const GPtrArray *settings,
                                                 GError **error) {
    const ApplicationProcess *process = context;
    const bool is_in_setup = process->isolation_level == ISOLATION_LEVEL_COUNT;
    g_autoptr(GPtrArray) defaults =
        is_in_setup ? nullptr
                    : session_build_default_settings(process->fixture, process->isolation_level,
                                                     false, process->session->def->role, true);
    Connection *connection =
        command_env_connect(fixture_get_workspace(process->fixture), defaults, settings, error);
    if (connection)
        connection->timeout_us = fixture_get_workspace(process->fixture)->target->step_timeout_us;
    return connection;
}

static Connection *get_control_connection(void *context) {
    return fixture_get_control_connection(((const ApplicationProcess *)context)->fixture);
}

[[nodiscard]] static char *rewrite_sql(void *context, const char *sql, GError **error) {
    return classifier_rewrite_sql(((const ApplicationProcess *)context)->fixture, sql, error);
}

void application_process_init(ApplicationProcess *process, Fixture *fixture, const Session *session,
                              const GPtrArray *all_processes) {
    *process = (ApplicationProcess){.fixture = fixture,
                                    .session = session,
                                    .all_processes = all_processes,
                                    .isolation_level = ISOLATION_LEVEL_COUNT,
                                    .http_client =
                                        session->def->serve_command ? http_client_new() : nullptr};
}

void application_process_end_step(ApplicationProcess *process) {
    g_clear_pointer(&process->command, subprocess_free);
    g_clear_pointer(&process->request_description, g_free);
    if (process->http_client)
        http_client_cancel_request(process->http_client);
    process->step = nullptr;
}

void application_process_clear(ApplicationProcess *process) {
    application_process_end_step(process);
    g_clear_pointer(&process->server, subprocess_free);
    g_clear_pointer(&process->http_client, http_client_free);
    g_clear_pointer(&process->proxy, proxy_close);
}

bool application_process_stop(ApplicationProcess *process, GError **error) {
    application_process_end_step(process);
    g_clear_pointer(&process->server, subprocess_free);
    return !process->proxy || proxy_close_connections(process->proxy, error);
}

static void add_poll_fds(const ApplicationProcess *process, GArray *sockets) {
    if (process->proxy)
        proxy_add_poll_fds(process->proxy, sockets);
    if (process->server)
        subprocess_add_poll_fds(process->server, sockets);
    if (process->command)
        subprocess_add_poll_fds(process->command, sockets);
    if (process->http_client)
        http_client_add_poll_fds(process->http_client, sockets);
}

/* Handles the proxy last, so that the proxy has read all that a process sent before it exited. */
[[nodiscard]] static bool handle_io(ApplicationProcess *process, const GArray *sockets,
                                    GError **error) {
    if (process->http_client)
        http_client_handle_io(process->http_client, sockets);
    if (process->server)
        subprocess_handle_io(process->server, sockets);
    if (process->command)
        subprocess_handle_io(process->command, sockets);
    return !process->proxy || proxy_handle_io(process->proxy, error);
}

bool application_process_poll_io(ApplicationProcess *process, int64_t timeout_us, GError **error) {
    g_autoptr(GArray) sockets = poll_set_new();
    add_poll_fds(process, sockets);
    if (poll_set_wait_until_ready(sockets, MIN(timeout_us, EXCLUSIVE_POLL_TIMEOUT_US)) ||
        timeout_us <= EXCLUSIVE_POLL_TIMEOUT_US)
        return interrupt_check_pending(error) && handle_io(process, sockets, error);

    /* Handle the other sessions' I/O too, because their drivers time out on a slow login. */
    EACH (const ApplicationProcess, other, process->all_processes)
        if (other != process)
            add_poll_fds(other, sockets);
    poll_set_wait_until_ready(sockets, timeout_us - EXCLUSIVE_POLL_TIMEOUT_US);
    EACH (ApplicationProcess, any_process, process->all_processes)
        if (!handle_io(any_process, sockets, error))
            return false;
    return interrupt_check_pending(error);
}

[[nodiscard]] static bool open_proxy(ApplicationProcess *process, GError **error) {
    if (!process->proxy)
        process->proxy = proxy_open(
            &(ProxyHooks){connect_session, get_control_connection, rewrite_sql, process}, error);
    return process->proxy != nullptr;
}

[[nodiscard]] static bool allocate_port(ApplicationProcess *process, GError **error) {
    const int listener = open_loopback_listener(&process->port, error);
    return listener >= 0 && close(listener) == 0;
}

static char **build_environment(const ApplicationProcess *process) {
    char **environment = command_env_build_variables(
        fixture_get_workspace(process->fixture),
        fixture_get_options(process->fixture)->worker_number, process->proxy);
    return environment_set_number(environment_set_number(environment, "PORT", process->port),
                                  "PGWEAVE_COPY", process->session->copy_number);
}

[[nodiscard]] static bool record_startup_statement(void *fixture, const PendingBatch *pending,
                                                   [[maybe_unused]] GError **error) {
    if (pending->kind != BATCH_PREPARE)
        classifier_record_startup_sql(fixture, &pending->summary);
    return true;
}

[[nodiscard]] static bool report_server_start_failure(const ApplicationProcess *process,
                                                      GError **error) {
    const Subprocess *server = process->server;
    const SourcePosition position = process->session->def->serve_command->position;
    g_autofree char *last_lines =
        subprocess_get_log_tail(server, proxy_get_password(process->proxy));
    g_autofree char *exit_description = subprocess_describe_exit(server);
    if (subprocess_has_output_overflow(server))
        return command_env_set_error(error, position, last_lines,
                                     "the server " OUTPUT_OVERFLOW_MESSAGE);
    if (server->has_exited)
        return command_env_set_error(error, position, last_lines,
                                     "the server %s before it opened its port", exit_description);
    return command_env_set_error(
        error, position, last_lines,
        "the server did not open its port within the step timeout of %g s. Does it "
        "listen on the one in PORT?",
        (double)fixture_get_workspace(process->fixture)->target->step_timeout_us / G_USEC_PER_SEC);
}

bool application_process_needs_server(ApplicationProcess *process) {
    if (process->server)
        subprocess_clear_log(process->server);
    return process->session->def->serve_command &&
           (!process->server || process->server->has_exited);
}

bool application_process_start_server(ApplicationProcess *process, GError **error) {
    process->isolation_level = ISOLATION_LEVEL_COUNT;
    process->is_cold = true;
    if (!application_process_stop(process, error) || !open_proxy(process, error) ||
        !allocate_port(process, error))
        return false;
    proxy_set_backend_reuse(process->proxy, false);
    g_auto(GStrv) environment = build_environment(process);
    if (!(process->server = command_env_start_command(fixture_get_spec(process->fixture),
                                                      process->session->def->serve_command->text,
                                                      environment, false, error)))
        return false;

    const int64_t deadline =
        g_get_monotonic_time() + fixture_get_workspace(process->fixture)->target->step_timeout_us;
    process->host = nullptr;
    for (bool is_busy = false; !process->host || is_busy;) {
        if (!application_process_poll_io(process, PORT_POLL_INTERVAL_US, error) ||
            !proxy_forward_pending_batches(process->proxy, record_startup_statement,
                                           process->fixture, &is_busy, error))
            return false;
        if (process->server->has_exited || subprocess_has_output_overflow(process->server) ||
            g_get_monotonic_time() > deadline)
            return report_server_start_failure(process, error);
        process->host = process->host ? process->host : http_client_find_listener(process->port);
    }
    return true;
}

void application_process_mark_warm(ApplicationProcess *process) {
    process->is_cold &= !process->server;
}

bool application_process_set_isolation(ApplicationProcess *process, IsolationLevel level,
                                       GError **error) {
    if (!open_proxy(process, error) || (!process->port && !allocate_port(process, error)))
        return false;
    /* Only a session default survives a pool's RESET ALL, and changing a default requires a new
     * backend. */
    if (level != process->isolation_level)
        proxy_detach_backends(process->proxy);
    process->isolation_level = level;
    proxy_set_backend_reuse(process->proxy,
                            !fixture_get_spec_properties(process->fixture)->uses_custom_settings);
    if (process->http_client)
        http_client_clear_cookies(process->http_client);
    return true;
}

[[nodiscard]] static bool start_command(ApplicationProcess *process, const char *text,
                                        const SessionVariables *own_variables, GError **error) {
    g_auto(GStrv) environment = build_environment(process);
    EACH (const SessionVariable, variable, process->session->def->variables) {
        g_autofree char *name = g_strconcat("PGWEAVE_VAR_", variable->name, nullptr);
        if (own_variables->declared_values[variable_index].text)
            environment = g_environ_setenv(
                environment, name, own_variables->declared_values[variable_index].text, TRUE);
    }
    process->request_description = g_strdup(text);
    return (process->command = command_env_start_command(fixture_get_spec(process->fixture), text,
                                                         environment, true, error)) != nullptr;
}

[[nodiscard]] static bool start_request(ApplicationProcess *process, const HttpRequest *request,
                                        const VariableBindings *bindings,
                                        const SessionVariables *own_variables, GError **error) {
    g_auto(RenderedHttpRequest) rendered;
    if (!http_request_render(request, bindings, own_variables, &rendered, error))
        return false;
    g_autofree char *url =
        g_strdup_printf("http://%s:%d%s", process->host, process->port, rendered.path);
    process->request_description = g_strconcat(request->method, " ", rendered.path,
                                               rendered.body ? " " : "", rendered.body, nullptr);
    http_client_start_request(process->http_client, request->method, url, rendered.headers,
                              rendered.body);
    return true;
}

bool application_process_start_step(ApplicationProcess *process, const Step *step,
                                    const VariableBindings *bindings,
                                    const SessionVariables *own_variables, GError **error) {
    if (process->step == step)
        return true;
    application_process_end_step(process);
    process->step = step;
    process->initial_proxy_stats = *proxy_get_stats(process->proxy);
    if (process->server)
        subprocess_clear_log(process->server);
    return step->exec_command
               ? start_command(process, step->exec_command->text, own_variables, error)
               : start_request(process, step->http_request, bindings, own_variables, error);
}

static bool is_output_limit_exceeded(const ApplicationProcess *process) {
    return (process->server && subprocess_has_output_overflow(process->server)) ||
           (process->command ? subprocess_has_output_overflow(process->command)
                             : http_client_get_response(process->http_client)->is_too_large);
}

bool application_process_has_responded(const ApplicationProcess *process) {
    return is_output_limit_exceeded(process) ||
           (process->command ? process->command->has_exited
                             : http_client_get_response(process->http_client)->is_done);
}

static void set_http_status(ApplicationProcess *process, StepResponse *response) {
    const HttpResponse *http = http_client_get_response(process->http_client);
    if (http->status) {
        response->status = http->status;
        response->status_text = g_strdup_printf("answered with HTTP status %d", http->status);
        return;
    }
    const int64_t deadline = g_get_monotonic_time() + SERVER_EXIT_TIMEOUT_US;
    while (process->server && !process->server->has_exited && g_get_monotonic_time() < deadline &&
           application_process_poll_io(process, SERVER_EXIT_TIMEOUT_US / 10, nullptr))
        continue;
    g_autofree char *exit_description = process->server && process->server->has_exited
                                            ? subprocess_describe_exit(process->server)
                                            : nullptr;
    response->status_text =
        exit_description
            ? g_strconcat("gave no response, since its server ", exit_description, nullptr)
            : g_strdup_printf("gave no response (%s)", http->error_message);
}

/* Returns `bytes` with invalid UTF-8 as hexadecimal escapes, so that different binary outputs
 * remain different. */
static GString *escape_invalid_utf8(const char *bytes, size_t length) {
    GString *text = g_string_new(nullptr);
    for (const char *end = bytes + length, *valid_end; bytes < end; bytes = valid_end) {
        const bool is_valid = g_utf8_validate_len(bytes, (gsize)(end - bytes), &valid_end);
        g_string_append_len(text, bytes, valid_end - bytes);
        if (!is_valid)
            g_string_append_printf(text, "\\x%02x", (unsigned char)*valid_end++);
    }
    return text;
}

static char *format_output(const ApplicationProcess *process) {
    const GString *bytes = process->command ? process->command->output
                                            : http_client_get_response(process->http_client)->body;
    GString *text =
        escape_invalid_utf8(bytes->str, is_output_limit_exceeded(process) ? 0 : bytes->len);
    while (text->len && strchr("\r\n", text->str[text->len - 1]))
        g_string_truncate(text, text->len - 1);
    g_string_replace(text, proxy_get_password(process->proxy), "***", 0);
    return g_string_free(text, FALSE);
}

StepResponse *application_process_take_response(ApplicationProcess *process,
                                                const char *timeout_reason, char **output) {
    StepResponse *response = g_new(StepResponse, 1);
    *response =
        (StepResponse){.is_http = !process->command,
                       .status = NO_STATUS,
                       .has_timed_out = timeout_reason || is_output_limit_exceeded(process)};
    if (response->has_timed_out) {
        response->status_text = g_strdup(timeout_reason ? timeout_reason : OUTPUT_OVERFLOW_MESSAGE);
    } else if (process->command) {
        response->status = subprocess_get_exit_status(process->command);
        response->status_text = subprocess_describe_exit(process->command);
    } else {
        set_http_status(process, response);
    }
    response->has_failed = response->status == NO_STATUS ||
                           (response->is_http ? response->status >= MIN_HTTP_SERVER_ERROR_STATUS
                                              : response->status != 0);

    Subprocess *subprocess = process->command ? process->command : process->server;
    if (subprocess)
        subprocess_handle_io(subprocess, nullptr);
    const bool log_repeats_output =
        process->command && !process->command->log->len && !response->has_timed_out;
    response->stderr_tail =
        subprocess && !log_repeats_output
            ? subprocess_get_log_tail(subprocess, proxy_get_password(process->proxy))
            : g_strdup("");
    *output = format_output(process);
    application_process_end_step(process);
    return response;
}
