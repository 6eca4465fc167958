#include "setup/setup_command.h"

#include "base/interrupt.h"
#include "base/poll_set.h"
#include "pg/installation.h"
#include "setup/command_environment.h"
#include "setup/dump.h"
#include "sql/sql_text.h"

[[nodiscard]] static Connection *connect_without_defaults(void *data, const GPtrArray *settings,
                                                          GError **error) {
    const SetupContext *context = data;
    return command_env_connect(context->workspace, nullptr, settings, error);
}

static Connection *get_control_connection(void *data) {
    const SetupContext *context = data;
    return context->control.connection;
}

[[nodiscard]] static char *guard_sql(void *data, const char *sql, GError **error) {
    const SetupContext *context = data;
    return command_env_guard_sql(context->guard, context->workspace, context->spec, sql, error);
}

/* Returns when `command` has exited, has exceeded its output limit, or has sent no SQL for the step
 * timeout. While a statement is running, DEFAULT_TIMEOUT_US applies instead. */
[[nodiscard]] static bool wait_for_command(const SetupContext *context, Proxy *proxy,
                                           Subprocess *command, GError **error) {
    int64_t last_activity_us = g_get_monotonic_time();
    for (bool is_busy = false;
         (!command->has_exited || is_busy) && !subprocess_has_output_overflow(command);) {
        const unsigned previous_batch_count = proxy_get_stats(proxy)->batch_count;
        g_autoptr(GArray) sockets = poll_set_new();
        proxy_add_poll_fds(proxy, sockets);
        subprocess_add_poll_fds(command, sockets);
        poll_set_wait_until_ready(sockets, INTERRUPT_POLL_INTERVAL_US);
        subprocess_handle_io(command, sockets);
        if (!interrupt_check_pending(error) || !proxy_handle_io(proxy, error) ||
            !proxy_forward_pending_batches(proxy, nullptr, nullptr, &is_busy, error))
            return false;
        const int64_t now_us = g_get_monotonic_time();
        last_activity_us =
            proxy_get_stats(proxy)->batch_count > previous_batch_count ? now_us : last_activity_us;
        if (now_us - last_activity_us >
            (is_busy ? DEFAULT_TIMEOUT_US : context->workspace->target->step_timeout_us))
            break;
    }
    return true;
}

/* Returns true if the spec's only command is the only possible source of tables. Otherwise a
 * command may legitimately send no SQL, for example if it only prepares files. */
static bool must_command_create_tables(const SetupContext *context) {
    int command_count = 0;
    bool has_other_source = context->workspace->target->template_database != nullptr;
    EACH (const SetupBlock, setup, context->spec->setups) {
        command_count += setup->command != nullptr;
        has_other_source |=
            setup->path || (setup->sql && sql_summary_has_property(&setup->sql->summary,
                                                                   SQL_PROPERTY_SCHEMA_CHANGE));
    }
    return command_count == 1 && !has_other_source;
}

/* Runs `shell_command`, and returns its process if the command succeeded. `label` names the command
 * in errors. A non-null `search_path` replaces PATH, and makes the process keep its output. */
[[nodiscard]] static Subprocess *run_proxied_command(SetupContext *context,
                                                     const ShellCommand *shell_command,
                                                     const char *label, const char *search_path,
                                                     GError **error) {
    g_autoptr(Proxy) proxy = proxy_open(
        &(ProxyHooks){connect_without_defaults, get_control_connection, guard_sql, context}, error);
    if (!proxy)
        return nullptr;
    g_auto(GStrv) environment =
        command_env_build_variables(context->workspace, context->worker_number, proxy);
    if (search_path)
        environment = g_environ_setenv(environment, "PATH", search_path, TRUE);
    g_autoptr(Subprocess) command = command_env_start_command(
        context->spec, shell_command->text, environment, search_path != nullptr, error);
    if (!command || !wait_for_command(context, proxy, command, error) ||
        !proxy_close_connections(proxy, error))
        return nullptr;

    g_autofree char *log_tail = subprocess_get_log_tail(command, proxy_get_password(proxy));
    g_autofree char *exit_description = subprocess_describe_exit(command);
    g_autofree char *missing_sql_reason = command_env_explain_missing_sql(proxy, &(ProxyStats){0});
    if (subprocess_has_output_overflow(command))
        command_env_set_error(error, shell_command->position, log_tail,
                              "%s " OUTPUT_OVERFLOW_MESSAGE, label);
    else if (!command->has_exited)
        command_env_set_error(
            error, shell_command->position, log_tail,
            "%s hangs: it has neither ended nor sent SQL within the step timeout of %g s", label,
            (double)context->workspace->target->step_timeout_us / G_USEC_PER_SEC);
    else if (subprocess_get_exit_status(command))
        command_env_set_error(error, shell_command->position, log_tail, "%s %s", label,
                              exit_description);
    else if (!proxy_get_stats(proxy)->batch_count && must_command_create_tables(context))
        command_env_set_error(error, shell_command->position, log_tail, "%s sent no SQL: %s", label,
                              missing_sql_reason);
    else
        return g_steal_pointer(&command);
    return nullptr;
}

bool setup_command_run(SetupContext context, const ShellCommand *command, GError **error) {
    g_autoptr(Subprocess) process =
        run_proxied_command(&context, command, "the setup command", nullptr, error);
    return process != nullptr;
}

char *setup_command_dump_database(SetupContext context, GError **error) {
    const ShellCommand shell_command = {
        "pg_dump --no-owner --no-privileges --no-comments "
        "--rows-per-insert=100 --exclude-schema=" INTERNAL_SCHEMA,
        ((const SessionDef *)context.spec->session_defs->pdata[0])->position};
    g_autofree char *bindir = installation_find_bindir(context.workspace->target->bindir, nullptr);
    g_autofree char *search_path =
        g_strjoin(":", bindir ? bindir : "/usr/bin", g_getenv("PATH"), nullptr);
    g_autoptr(Subprocess) command = run_proxied_command(
        &context, &shell_command, "pg_dump, which --save needs for the starting state,",
        search_path, error);
    return command ? dump_convert_to_plain_sql(command->output->str) : nullptr;
}
