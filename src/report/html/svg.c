#include "report/html/svg.h"

#include "base/escape.h"

#include <math.h>

constexpr int GRAPH_WIDTH = 360;
constexpr int GRAPH_HEIGHT = 150;
constexpr int CHART_WIDTH = 520;
constexpr int CHART_HEIGHT = 280;
constexpr int CHART_MARGIN_LEFT = 64;
constexpr int CHART_MARGIN_RIGHT = 20;
constexpr int CHART_MARGIN_TOP = 16;
constexpr int CHART_MARGIN_BOTTOM = 44;
constexpr int AXIS_TICK_COUNT = 4;
constexpr int SERIES_COLOR_COUNT = 6;
constexpr int DASH_PATTERN_COUNT = 5;

typedef struct {
    double x, y;
} SvgPoint;

static SvgPoint compute_node_position(BitSet nodes, int session) {
    const double angle = G_PI + 2 * G_PI * bitset_count_members(nodes & (BIT(session) - 1)) /
                                    bitset_count_members(nodes);
    return (SvgPoint){GRAPH_WIDTH * (0.5 + 0.3 * cos(angle)),
                      GRAPH_HEIGHT * (0.48 + 0.3 * sin(angle))};
}

/* Appends an arrow from `from` to `to`. The arrow is curved, so that the two edges of a deadlock do
 * not overlap. */
static void append_edge(GString *out, SvgPoint from, SvgPoint to) {
    const double length = MAX(hypot(to.x - from.x, to.y - from.y), 1), node_clearance = 14;
    const SvgPoint direction = {(to.x - from.x) / length, (to.y - from.y) / length};
    g_string_append_printf(
        out,
        "<path class=\"edge\" marker-end=\"url(#arrow)\" d=\"M%.0f %.0fQ%.0f %.0f %.0f %.0f\"/>",
        from.x + node_clearance * direction.x + 4 * direction.y,
        from.y + node_clearance * direction.y - 4 * direction.x,
        (from.x + to.x) / 2 + 22 * direction.y, (from.y + to.y) / 2 - 22 * direction.x,
        to.x - node_clearance * direction.x + 4 * direction.y,
        to.y - node_clearance * direction.y - 4 * direction.x);
}

void svg_append_wait_graph(GString *out, const Timeline *timeline, const TimelineEntry *entry) {
    BitSet nodes = 0;
    EACH_BIT (session, timeline->sessions)
        nodes |= entry->blockers_by_session[session]
                     ? entry->blockers_by_session[session] | BIT(session)
                     : 0;
    if (!nodes)
        return;
    markup_append_printf(
        out,
        "<svg class=\"graph\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"who waits "
        "for whom\">",
        GRAPH_WIDTH, GRAPH_HEIGHT);
    EACH_BIT (session, nodes) {
        const SvgPoint position = compute_node_position(nodes, session);
        EACH_BIT (blocker, entry->blockers_by_session[session] & ~BIT(session))
            append_edge(out, position, compute_node_position(nodes, blocker));
        markup_append_printf(
            out,
            "<circle class=\"%s\" cx=\"%d\" cy=\"%d\" r=\"8\"/><text x=\"%d\" y=\"%d\">%s</text>",
            entry->blockers_by_session[session] ? "waiter" : "holder", (int)position.x,
            (int)position.y, (int)position.x,
            (int)position.y + (position.y < GRAPH_HEIGHT * 0.4 ? -13 : 26),
            trace_get_session(timeline->trace, session)->name);
    }
    g_string_append(out, "</svg>");
}

/* Returns the smallest number of the form 1, 2 or 5 times a power of ten that is at least
 * `value`. */
static double round_up_tick_interval(double value) {
    const double power = pow(10, floor(log10(MAX(value, 1e-3)))), mantissa = value / power;
    return power * (mantissa <= 1 ? 1 : mantissa <= 2 ? 2 : mantissa <= 5 ? 5 : 10);
}

typedef struct {
    double min_log_client_count, max_log_client_count; /* The range of the logarithmic x axis. */
    double max_value;
} ChartAxes;

static SvgPoint compute_chart_position(const ChartAxes *axes, int client_count, double value) {
    const double x_fraction = axes->max_log_client_count > axes->min_log_client_count
                                  ? (log(client_count) - axes->min_log_client_count) /
                                        (axes->max_log_client_count - axes->min_log_client_count)
                                  : 0.5;
    return (SvgPoint){CHART_MARGIN_LEFT + 10 +
                          x_fraction * (CHART_WIDTH - CHART_MARGIN_LEFT - CHART_MARGIN_RIGHT - 10),
                      CHART_MARGIN_TOP +
                          (1 - value / axes->max_value) *
                              (CHART_HEIGHT - CHART_MARGIN_TOP - CHART_MARGIN_BOTTOM)};
}

static void append_axes(GString *out, const Findings *findings, const ChartAxes *axes) {
    for (int tick = 0; tick <= AXIS_TICK_COUNT; tick++) {
        const double value = axes->max_value * tick / AXIS_TICK_COUNT,
                     y = compute_chart_position(axes, 1, value).y;
        g_string_append_printf(out,
                               "<path class=\"grid\" d=\"M%d %.0fH%d\"/><text class=\"tick\" "
                               "x=\"%d\" y=\"%.0f\">%g</text>",
                               CHART_MARGIN_LEFT, y, CHART_WIDTH - CHART_MARGIN_RIGHT,
                               CHART_MARGIN_LEFT - 6, y + 4, value);
    }
    g_autoptr(GHashTable) labeled_counts = g_hash_table_new(nullptr, nullptr);
    EACH (const LoadFindings, load, findings->loads)
        if (g_hash_table_add(labeled_counts, GINT_TO_POINTER(load->client_count)))
            markup_append_printf(out, "<text x=\"%d\" y=\"%d\">%d</text>",
                                 (int)compute_chart_position(axes, load->client_count, 0).x,
                                 CHART_HEIGHT - CHART_MARGIN_BOTTOM + 18, load->client_count);
    markup_append_printf(out, "<text x=\"%d\" y=\"%d\">clients</text>",
                         (CHART_MARGIN_LEFT + CHART_WIDTH - CHART_MARGIN_RIGHT) / 2,
                         CHART_HEIGHT - 6);
}

static int compare_client_counts(const void *left, const void *right) {
    return (*(const LoadFindings *const *)left)->client_count -
           (*(const LoadFindings *const *)right)->client_count;
}

/* Returns the consecutive load tests from `*next_index` that have the same spec and level, sorted
 * by client count, and advances `*next_index` past them. Omits load tests without metrics. */
static GPtrArray *collect_next_series(const GPtrArray *loads, guint *next_index) {
    const LoadFindings *first = loads->pdata[*next_index];
    GPtrArray *series = g_ptr_array_new();
    for (; *next_index < loads->len; ++*next_index) {
        LoadFindings *load = loads->pdata[*next_index];
        if (load->spec != first->spec || load->level != first->level)
            break;
        if (load->request_count && (load->verdict == VERDICT_PASS || load->verdict == VERDICT_FAIL))
            g_ptr_array_add(series, load);
    }
    g_ptr_array_sort(series, compare_client_counts);
    return series;
}

static void append_series(GString *out, const ChartAxes *axes, const GPtrArray *series,
                          const char *style, double (*get_metric)(const LoadFindings *load)) {
    SvgPoint from = {0};
    EACH (const LoadFindings, load, series) {
        const SvgPoint position =
            compute_chart_position(axes, load->client_count, get_metric(load));
        if (load_index)
            markup_append_printf(out, "<path class=\"line %s\" d=\"M%d %dL%d %d\"/>", style,
                                 (int)from.x, (int)from.y, (int)position.x, (int)position.y);
        markup_append_printf(out, "<circle class=\"dot %s\" cx=\"%d\" cy=\"%d\" r=\"4\"/>", style,
                             (int)position.x, (int)position.y);
        if (load->verdict == VERDICT_FAIL)
            markup_append_printf(out,
                                 "<path class=\"failed\" d=\"M%d %dm-7 -7l14 14m0 -14l-14 14\"/>",
                                 (int)position.x, (int)position.y);
        from = position;
    }
}

void svg_append_load_chart(GString *out, const Findings *findings, const char *title,
                           double (*get_metric)(const LoadFindings *load)) {
    ChartAxes axes = {.min_log_client_count = INFINITY};
    EACH (const LoadFindings, load, findings->loads)
        axes = (ChartAxes){MIN(axes.min_log_client_count, log(load->client_count)),
                           MAX(axes.max_log_client_count, log(load->client_count)),
                           MAX(axes.max_value, get_metric(load))};
    axes.max_value = AXIS_TICK_COUNT * round_up_tick_interval(axes.max_value / AXIS_TICK_COUNT);
    markup_append_printf(
        out,
        "<figure><figcaption>%s</figcaption><svg class=\"chart\" viewBox=\"0 0 %d %d\" "
        "role=\"img\" aria-label=\"%s\">",
        title, CHART_WIDTH, CHART_HEIGHT, title);
    append_axes(out, findings, &axes);

    g_autoptr(GString) legend = g_string_new(nullptr);
    bool has_failure = false;
    for (guint next_index = 0, series_index = 0; next_index < findings->loads->len;
         series_index++) {
        const LoadFindings *first = findings->loads->pdata[next_index];
        g_autoptr(GPtrArray) series = collect_next_series(findings->loads, &next_index);
        g_autofree char *style = g_strdup_printf("s%u d%u", series_index % SERIES_COLOR_COUNT,
                                                 series_index % DASH_PATTERN_COUNT);
        g_autofree char *label = spec_format_label(first->spec);
        append_series(out, &axes, series, style, get_metric);
        markup_append_printf(legend,
                             "<li><svg viewBox=\"0 0 36 10\"><path class=\"line %s\" d=\"M0 "
                             "5H36\"/></svg>%s, %s%s</li>",
                             style, label, isolation_level_get_short_name(first->level),
                             series->len ? "" : " (no figures)");
        EACH (const LoadFindings, load, series)
            has_failure |= load->verdict == VERDICT_FAIL;
    }
    g_string_append_printf(out, "</svg><ul class=\"legend\">%s%s</ul></figure>\n", legend->str,
                           has_failure ? "<li class=\"error\">✕ marks a run that failed.</li>"
                                       : "");
}
