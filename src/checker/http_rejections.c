#include "checker/http_rejections.h"

#include "serializability/result_summary.h"

constexpr int MIN_CLIENT_ERROR_STATUS = 400;
constexpr int MAX_CLIENT_ERROR_STATUS = 499;

struct HttpRejections {
    /* Maps each Step to a summary of its first response, or to nullptr once any of its responses
     * was not a rejection. */
    GHashTable *first_response_by_step;
};

HttpRejections *http_rejections_new(void) {
    HttpRejections *rejections = g_new(HttpRejections, 1);
    rejections->first_response_by_step = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    return rejections;
}

void http_rejections_free(HttpRejections *rejections) {
    g_hash_table_unref(rejections->first_response_by_step);
    g_free(rejections);
}

void http_rejections_record_response(HttpRejections *rejections, const Spec *spec, const Step *step,
                                     const StepExecution *execution) {
    const StepResponse *response = execution->response;
    const bool is_rejection = response->is_http && response->status >= MIN_CLIENT_ERROR_STATUS &&
                              response->status <= MAX_CLIENT_ERROR_STATUS &&
                              !spec_is_status_allowed(spec, response->status);
    if (!is_rejection || !g_hash_table_contains(rejections->first_response_by_step, step))
        g_hash_table_insert(rejections->first_response_by_step, (Step *)step,
                            is_rejection ? summary_format_execution(execution) : nullptr);
}

bool http_rejections_check_steps(const HttpRejections *rejections, const Spec *spec,
                                 GError **error) {
    EACH (const SessionDef, session_def, spec->session_defs)
        EACH (const Step, step, session_def->steps) {
            const char *first_response =
                g_hash_table_lookup(rejections->first_response_by_step, step);
            if (first_response)
                return source_position_set_error(
                    error, step->position,
                    "step \"%s\" is refused in every schedule, first by %s; mend "
                    "the request, or accept that with `allow status`",
                    step->name, first_response);
        }
    return true;
}
