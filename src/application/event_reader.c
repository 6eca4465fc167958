#include "application/event_reader.h"

#include "base/interrupt.h"
#include "sql/fingerprint.h"
#include "sql/sql_text.h"

/* These timeouts bound the wait for events that may never occur. Most expire only in a state that
 * the DeterminismLog has not recorded. EXPECTED_ACTION_TIMEOUT_US is the time allowed for the
 * recorded action after the application has done something else. */
constexpr int EXPECTED_ACTION_TIMEOUT_US = 3 * G_USEC_PER_SEC;
constexpr int TRANSACTION_END_TIMEOUT_US = G_USEC_PER_SEC;
constexpr int POST_RESPONSE_TIMEOUT_US = 150000;
constexpr int NEXT_STATEMENT_TIMEOUT_US = 30000;
constexpr int LISTENER_TIMEOUT_US = 500000;

constexpr int NO_TIMEOUT = INT32_MAX;

/* After this many statements, a warm-up step is assumed to loop, and the reader stops waiting for
 * concurrent statements. */
constexpr int MAX_WARMUP_STATEMENT_COUNT = 100;

void application_event_clear(ApplicationEvent *event) {
    statement_info_clear(&event->statement_info);
    g_clear_pointer(&event->response, step_response_free);
    g_free(event->request);
    g_free(event->output);
    *event = (ApplicationEvent){0};
}

void event_reader_init(ApplicationEventReader *reader, ApplicationProcess *process,
                       const ApplicationProgress *progress, GArray *connection_slots) {
    *reader = (ApplicationEventReader){.process = process,
                                       .progress = progress,
                                       .connection_slots = connection_slots,
                                       .determinism_log = determinism_log_new(),
                                       .deferred_connections = g_hash_table_new(nullptr, nullptr)};
}

void event_reader_clear(ApplicationEventReader *reader) {
    determinism_log_free(reader->determinism_log);
    g_hash_table_unref(reader->deferred_connections);
}

static uint64_t compute_behavior_key(const ApplicationEventReader *reader, uint64_t behavior) {
    return hash_add_string(behavior, reader->process->session->def->name);
}

void event_reader_add_behavior(const ApplicationEventReader *reader, uint64_t behavior) {
    const Fixture *fixture = reader->process->fixture;
    statement_registry_add_hint(fixture_get_options(fixture)->statement_registry,
                                fixture_get_spec(fixture), compute_behavior_key(reader, behavior));
}

bool event_reader_has_behavior(const ApplicationEventReader *reader, uint64_t behavior) {
    const Fixture *fixture = reader->process->fixture;
    return statement_registry_has_hint(fixture_get_options(fixture)->statement_registry,
                                       fixture_get_spec(fixture),
                                       compute_behavior_key(reader, behavior));
}

[[nodiscard]] static bool classify_batch(const ApplicationEventReader *reader,
                                         ProxyConnection *proxy_connection,
                                         const PendingBatch *pending, ApplicationEvent *event,
                                         GError **error) {
    const ConnectionSlot *slot = connection_slots_acquire(
        reader->connection_slots, proxy_connection_get_id(proxy_connection));
    const bool is_terminating = pending->kind == BATCH_TERMINATE;
    *event =
        (ApplicationEvent){.proxy_connection = proxy_connection,
                           .sql = pending_batch_get_effective_sql(pending, slot->may_hold_locks)};
    if (!classifier_classify_statement(reader->process->fixture, event->sql, &pending->summary,
                                       slot->is_in_transaction, &event->statement_info, error))
        return false;

    const bool may_unlock =
        slot->may_hold_locks &&
        (is_terminating ||
         sql_summary_has_property(&pending->summary, SQL_PROPERTY_ADVISORY_LOCK) ||
         sql_summary_has_kind(&pending->summary, STATEMENT_RESET));
    const bool is_redundant_transaction_end =
        !slot->is_in_transaction && pending->summary.statement_count == 1 &&
        statement_is_transaction_end(pending->summary.first_kind);
    const bool has_no_effect =
        !may_unlock && (event->statement_info.is_driver_internal || is_redundant_transaction_end);
    event->fingerprint = has_no_effect ? 0 : sql_compute_fingerprint(pending->sql);
    /* Preparing a statement takes locks and possibly the snapshot, so it belongs to the scheduler
     * action that executes the statement. */
    event->is_driver_internal = has_no_effect || pending->kind == BATCH_PREPARE;
    event->needs_action = !has_no_effect || slot->is_in_transaction;
    return true;
}

static void clear_event_element(void *event) {
    application_event_clear(event);
}

/* Returns an array with an ApplicationEvent for each pending batch. The array ends at the first
 * event that needs no scheduler action. */
[[nodiscard]] static GArray *list_pending_events(const ApplicationEventReader *reader,
                                                 GError **error) {
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(ApplicationEvent));
    g_array_set_clear_func(events, clear_event_element);
    const GPtrArray *proxy_connections = proxy_get_connections(reader->process->proxy);
    for (guint i = 0; i < proxy_connections->len; i++) {
        ProxyConnection *proxy_connection = proxy_connections->pdata[i];
        const PendingBatch *pending = proxy_connection_get_pending_batch(proxy_connection);
        ApplicationEvent event;
        if (!pending)
            continue;
        if (!classify_batch(reader, proxy_connection, pending, &event, error))
            return nullptr;
        if (pending->kind == BATCH_TERMINATE && event.is_driver_internal) {
            application_event_clear(&event);
            if (!proxy_connection_close(proxy_connections->pdata[i--], error))
                return nullptr;
            continue;
        }
        g_array_append_val(events, event);
        if (!event.needs_action)
            break;
    }
    return g_steal_pointer(&events);
}

bool event_reader_begin_step(ApplicationEventReader *reader, GError **error) {
    const ApplicationProcess *process = reader->process;
    reader->waited_us = 0;
    g_hash_table_remove_all(reader->deferred_connections);
    if (!process->server || process->step || process->is_cold)
        return true;
    g_autoptr(GArray) leftover_events =
        proxy_handle_io(process->proxy, error) ? list_pending_events(reader, error) : nullptr;
    for (guint i = 0; leftover_events && i < leftover_events->len; i++)
        if (g_array_index(leftover_events, ApplicationEvent, i).fingerprint)
            event_reader_add_behavior(reader, BEHAVIOR_SQL_AFTER_RESPONSE);
    return leftover_events != nullptr;
}

static const char *get_event_sql(const ApplicationEvent *event) {
    return proxy_connection_get_pending_batch(event->proxy_connection)->sql;
}

/* Returns true if `left` must be selected before `right`. The last-used connection comes first,
 * then an open transaction, whose locks a new transaction might wait for. The SQL text breaks
 * ties. */
static bool has_higher_priority(const ApplicationEventReader *reader, const ApplicationEvent *left,
                                const ApplicationEvent *right) {
    const unsigned connection_ids[] = {proxy_connection_get_id(left->proxy_connection),
                                       proxy_connection_get_id(right->proxy_connection)};
    int ranks[2];
    for (int side = 0; side < 2; side++)
        ranks[side] = 2 * (connection_ids[side] == reader->progress->last_connection_id) +
                      connection_slots_acquire(reader->connection_slots, connection_ids[side])
                          ->is_in_transaction;
    return ranks[0] != ranks[1] ? ranks[0] > ranks[1]
                                : strcmp(get_event_sql(left), get_event_sql(right)) < 0;
}

/* Returns the highest-priority event in `pending` that matches `expected`, or nullptr. If
 * `expected` is nullptr, every event matches. */
static ApplicationEvent *select_event(const ApplicationEventReader *reader, const GArray *pending,
                                      const ApplicationAction *expected) {
    ApplicationEvent *selected = nullptr;
    EACH_ITEM (ApplicationEvent, event, pending) {
        const bool matches = !expected || expected->kind == APPLICATION_ACTION_LISTEN ||
                             !event->fingerprint ||
                             (expected->kind == APPLICATION_ACTION_STATEMENT &&
                              event->fingerprint == expected->fingerprint);
        selected = matches && (!selected || has_higher_priority(reader, event, selected))
                       ? event
                       : selected;
    }
    return selected;
}

static char *format_application_action(const ApplicationAction *action) {
    g_autofree char *line = action->sql ? sql_format_single_line(action->sql) : nullptr;
    return line ? g_strdup_printf("%.300s", line) : g_strdup("no further statement");
}

[[nodiscard]] static bool report_nondeterminism(const ApplicationEventReader *reader,
                                                const ApplicationAction *expected,
                                                const ApplicationAction *actual, GError **error) {
    g_autofree char *expected_text = format_application_action(expected),
                    *actual_text = format_application_action(actual);
    error_set(error, ERROR_INCOMPLETE,
              "step %s does not repeat itself, so its schedules cannot be told apart. Does it keep "
              "a cache, a counter or a background job? After the same replies it sent\n    "
              "%s\nwhere it had earlier sent\n    %s",
              reader->progress->step_name, actual_text, expected_text);
    return error_set_location(error, reader->progress->position.source->path,
                              source_position_get_line(reader->progress->position));
}

static void build_response_event(ApplicationEventReader *reader, const char *timeout_reason,
                                 ApplicationEvent *event) {
    *event = (ApplicationEvent){.kind = APPLICATION_ACTION_RESPONSE,
                                .request = g_strdup(reader->process->request_description)};
    event->response =
        application_process_take_response(reader->process, timeout_reason, &event->output);
}

void event_reader_abort_step(ApplicationEventReader *reader, const char *timeout_reason,
                             ApplicationEvent *event) {
    application_event_clear(event);
    build_response_event(reader, timeout_reason, event);
}

/* Returns the microseconds to wait for further statements before selecting one from `pending`. */
static int64_t get_next_statement_timeout(const ApplicationEventReader *reader,
                                          const GArray *pending, const ApplicationEvent *selected,
                                          const ApplicationAction *expected) {
    if (expected && expected->kind != APPLICATION_ACTION_LISTEN)
        return selected && pending->len >= expected->concurrent_statement_count ? 0
               : selected ? TRANSACTION_END_TIMEOUT_US
                          : EXPECTED_ACTION_TIMEOUT_US;
    if (event_reader_has_behavior(reader, BEHAVIOR_CONCURRENT_STATEMENTS))
        return NEXT_STATEMENT_TIMEOUT_US;
    return reader->progress->is_warmup &&
                   reader->progress->statement_count < MAX_WARMUP_STATEMENT_COUNT
               ? NEXT_STATEMENT_TIMEOUT_US / 10
               : 0;
}

/* Returns the microseconds to wait for a statement after the application has responded. */
static int64_t get_post_response_timeout(const ApplicationEventReader *reader,
                                         const ApplicationAction *expected) {
    const ConnectionSlot merged_slots = connection_slots_merge_flags(reader->connection_slots);
    const bool has_server = reader->process->server && !reader->process->server->has_exited;
    if (expected && expected->kind == APPLICATION_ACTION_RESPONSE && has_server)
        return 0;
    if (merged_slots.is_in_transaction || merged_slots.may_hold_locks)
        return TRANSACTION_END_TIMEOUT_US;
    if (!has_server)
        return 0;
    if (expected && expected->kind == APPLICATION_ACTION_STATEMENT)
        return EXPECTED_ACTION_TIMEOUT_US;
    return reader->progress->is_warmup ||
                   event_reader_has_behavior(reader, BEHAVIOR_SQL_AFTER_RESPONSE)
               ? POST_RESPONSE_TIMEOUT_US
               : 0;
}

static int64_t get_listener_timeout(const ApplicationAction *expected) {
    return !expected                                     ? LISTENER_TIMEOUT_US
           : expected->kind == APPLICATION_ACTION_LISTEN ? NEXT_STATEMENT_TIMEOUT_US
                                                         : EXPECTED_ACTION_TIMEOUT_US;
}

/* The state of one call of event_reader_wait_for_event(). */
typedef struct {
    DeterminismKey determinism_key;
    const ApplicationAction *expected_action;
    /* When `observed_state` last changed. */
    int64_t last_change_us;
    /* Twice the number of pending events, plus 1 if the application has responded. */
    guint observed_state;
    bool is_complete;
} EventWaitState;

static void update_bypass_counts(ApplicationEventReader *reader, const GArray *pending,
                                 ApplicationEvent *accepted) {
    const int statement_number = reader->progress->statement_count + 1;
    EACH_ITEM (const ApplicationEvent, event, pending) {
        void *connection_key = GUINT_TO_POINTER(proxy_connection_get_id(event->proxy_connection));
        const int first_bypass_number =
            GPOINTER_TO_INT(g_hash_table_lookup(reader->deferred_connections, connection_key));
        if (event == accepted && g_hash_table_remove(reader->deferred_connections, connection_key))
            accepted->bypass_count = statement_number - first_bypass_number;
        else if (event != accepted && !first_bypass_number)
            g_hash_table_insert(reader->deferred_connections, connection_key,
                                GINT_TO_POINTER(statement_number));
    }
}

[[nodiscard]] static bool accept_statement(ApplicationEventReader *reader,
                                           const EventWaitState *wait, GArray *pending,
                                           ApplicationEvent *selected, ApplicationEvent *event,
                                           GError **error) {
    g_assert(selected || wait->expected_action);
    if (!selected)
        return report_nondeterminism(reader, wait->expected_action,
                                     &(ApplicationAction){.sql = get_event_sql(&g_array_index(
                                                              pending, ApplicationEvent, 0))},
                                     error);
    if (!selected->is_driver_internal) {
        determinism_log_record_action(reader->determinism_log, wait->determinism_key,
                                      &(ApplicationAction){APPLICATION_ACTION_STATEMENT,
                                                           selected->fingerprint, pending->len,
                                                           get_event_sql(selected)});
        update_bypass_counts(reader, pending, selected);
    }
    *event = *selected;
    *selected = (ApplicationEvent){0};
    return true;
}

[[nodiscard]] static bool accept_response(ApplicationEventReader *reader,
                                          const EventWaitState *wait, ApplicationEvent *event,
                                          GError **error) {
    const ApplicationAction action = {.kind = APPLICATION_ACTION_RESPONSE};
    build_response_event(reader, nullptr, event);
    /* A failed response takes precedence over the report of nondeterminism. */
    if (wait->expected_action && wait->expected_action->kind == APPLICATION_ACTION_STATEMENT)
        return event->response->has_failed ||
               report_nondeterminism(reader, wait->expected_action, &action, error);
    determinism_log_record_action(reader->determinism_log, wait->determinism_key, &action);
    return true;
}

/* Records a newly observed behavior. An action that was logged before the behavior was known is
 * unreliable, so `wait->expected_action` is then cleared. */
static void record_behaviors(const ApplicationEventReader *reader, const GArray *pending,
                             bool has_responded, EventWaitState *wait) {
    const uint64_t behavior =
        pending->len > 1 ? BEHAVIOR_CONCURRENT_STATEMENTS
        : pending->len && has_responded && reader->process->step->http_request &&
                !connection_slots_merge_flags(reader->connection_slots).is_in_transaction
            ? BEHAVIOR_SQL_AFTER_RESPONSE
            : 0;
    if (behavior && !event_reader_has_behavior(reader, behavior)) {
        event_reader_add_behavior(reader, behavior);
        wait->expected_action = nullptr;
    }
}

/* Stores the next event in `event` and sets `wait->is_complete`, or sets `*wait_us` to the
 * remaining time to wait. */
[[nodiscard]] static bool poll_events(ApplicationEventReader *reader, EventWaitState *wait,
                                      ApplicationEvent *event, int64_t *wait_us, GError **error) {
    g_autoptr(GArray) pending = list_pending_events(reader, error);
    if (!pending)
        return false;
    ApplicationEvent *last_event =
        pending->len ? &g_array_index(pending, ApplicationEvent, pending->len - 1) : nullptr;
    if ((wait->is_complete = last_event && !last_event->needs_action))
        return accept_statement(reader, wait, pending, last_event, event, error);

    const bool has_responded = application_process_has_responded(reader->process);
    const int64_t now = g_get_monotonic_time();
    const guint state = 2 * pending->len + has_responded;
    wait->last_change_us = state == wait->observed_state ? wait->last_change_us : now;
    wait->observed_state = state;
    record_behaviors(reader, pending, has_responded, wait);
    ApplicationEvent *selected = select_event(reader, pending, wait->expected_action);
    const int64_t timeout_us =
        last_event ? get_next_statement_timeout(reader, pending, selected, wait->expected_action)
        : has_responded                  ? get_post_response_timeout(reader, wait->expected_action)
        : reader->progress->is_listening ? get_listener_timeout(wait->expected_action)
                                         : NO_TIMEOUT;
    *wait_us = timeout_us == NO_TIMEOUT ? INTERRUPT_POLL_INTERVAL_US
                                        : wait->last_change_us + timeout_us - now;
    if (!(wait->is_complete = *wait_us <= 0))
        return true;
    if (last_event)
        return accept_statement(reader, wait, pending, selected, event, error);
    if (has_responded)
        return accept_response(reader, wait, event, error);
    *event = (ApplicationEvent){.kind = APPLICATION_ACTION_LISTEN};
    determinism_log_record_action(reader->determinism_log, wait->determinism_key,
                                  &(ApplicationAction){.kind = APPLICATION_ACTION_LISTEN});
    return true;
}

bool event_reader_wait_for_event(ApplicationEventReader *reader, DeterminismKey key,
                                 ApplicationEvent *event, GError **error) {
    const int64_t start_us = g_get_monotonic_time();
    const int64_t step_timeout_us =
        fixture_get_workspace(reader->process->fixture)->target->step_timeout_us;
    EventWaitState wait = {.determinism_key = key,
                           .expected_action =
                               determinism_log_find_action(reader->determinism_log, key),
                           .last_change_us = start_us};
    for (int64_t wait_us = 0; poll_events(reader, &wait, event, &wait_us, error);) {
        const int64_t waited_us = reader->waited_us + g_get_monotonic_time() - start_us;
        if (wait.is_complete) {
            /* Time that the reader spends waiting for optional events does not count against the
             * step timeout. */
            reader->waited_us += wait.last_change_us - start_us;
            return true;
        }
        if (!wait.observed_state && waited_us > step_timeout_us) {
            g_autofree char *timeout_reason = g_strdup_printf(
                "hangs: it has neither ended nor sent a statement within the step timeout of %g s",
                (double)step_timeout_us / G_USEC_PER_SEC);
            event_reader_abort_step(reader, timeout_reason, event);
            return true;
        }
        if (!application_process_poll_io(reader->process, wait_us, error))
            break;
    }
    return false;
}
