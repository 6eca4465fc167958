#include "application/http_template.h"

#include <jansson.h>

typedef enum : uint8_t {
    ESCAPE_MODE_URL,
    ESCAPE_MODE_JSON,
    ESCAPE_MODE_MARKUP,
    ESCAPE_MODE_NONE
} EscapeMode;

static bool has_unclosed_json_string(const char *text) {
    bool in_string = false;
    for (; *text; text += *text == '\\' && text[1] ? 2 : 1)
        in_string ^= *text == '"';
    return in_string;
}

static void append_json_value(GString *out, VariableValue value) {
    const bool in_string = has_unclosed_json_string(out->str);
    if (!value.text) {
        g_string_append(out, in_string ? "" : "null");
        return;
    }
    json_auto_t *parsed =
        json_loads(value.text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, nullptr);
    if (value.type_oid == TYPE_BOOL) {
        g_string_append(out, *value.text == 't' ? "true" : "false");
    } else if (!in_string && (json_is_number(parsed) || value.type_oid == TYPE_JSON ||
                              value.type_oid == TYPE_JSONB)) {
        g_string_append(out, value.text);
    } else {
        g_autofree char *valid = g_utf8_make_valid(value.text, -1);
        json_auto_t *string = json_string(valid);
        g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
        g_string_append_len(out, quoted + in_string, (gssize)strlen(quoted) - 2 * in_string);
    }
}

static void append_escaped_value(GString *out, VariableValue value, EscapeMode mode) {
    const char *text = value.text ? value.text : "";
    g_autofree char *markup = mode == ESCAPE_MODE_MARKUP ? g_markup_escape_text(text, -1) : nullptr;
    if (mode == ESCAPE_MODE_JSON)
        append_json_value(out, value);
    else if (mode == ESCAPE_MODE_URL)
        g_string_append_uri_escaped(out, text, nullptr, FALSE);
    else
        g_string_append(out, markup ? markup : text);
}

static char *render_template(const SqlBlock *template, EscapeMode mode,
                             const VariableBindings *bindings,
                             const SessionVariables *own_variables) {
    GString *out = g_string_new(nullptr);
    size_t copied_length = 0;
    EACH (const Placeholder, placeholder, template->placeholders) {
        char buffer[NUMBER_BUFFER_SIZE];
        g_string_append_len(out, template->text + copied_length,
                            (gssize)(placeholder->start_offset - copied_length));
        append_escaped_value(out, bindings_get_value(bindings, placeholder, own_variables, buffer),
                             mode);
        copied_length = placeholder->end_offset;
    }
    return g_string_free(g_string_append(out, template->text + copied_length), FALSE);
}

static EscapeMode get_escape_mode(const char *header) {
    return strcasestr(header, "json")                                ? ESCAPE_MODE_JSON
           : strcasestr(header, "urlencoded")                        ? ESCAPE_MODE_URL
           : strcasestr(header, "xml") || strcasestr(header, "html") ? ESCAPE_MODE_MARKUP
                                                                     : ESCAPE_MODE_NONE;
}

bool http_request_render(const HttpRequest *request, const VariableBindings *bindings,
                         const SessionVariables *own_variables, RenderedHttpRequest *rendered,
                         GError **error) {
    g_autofree char *path =
        render_template(request->path, ESCAPE_MODE_URL, bindings, own_variables);
    *rendered = (RenderedHttpRequest){
        g_uri_escape_string(path, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "?%[]", FALSE),
        g_ptr_array_new_with_free_func(g_free), nullptr};
    const char *content_type = nullptr;
    EACH (const SqlBlock, template, request->headers) {
        char *header = render_template(template, ESCAPE_MODE_NONE, bindings, own_variables);
        g_ptr_array_add(rendered->headers, header);
        if (strpbrk(header, "\r\n"))
            return source_position_set_error(
                error, template->position,
                "a value in this header has a line end, which no header can hold");
        content_type = g_ascii_strncasecmp(header, "Content-Type:", strlen("Content-Type:")) == 0
                           ? header
                           : content_type;
    }
    if (request->body && !content_type)
        g_ptr_array_add(rendered->headers,
                        g_strdup(content_type = "Content-Type: application/json"));
    rendered->body = request->body ? render_template(request->body, get_escape_mode(content_type),
                                                     bindings, own_variables)
                                   : nullptr;
    return true;
}

void rendered_http_request_clear(RenderedHttpRequest *rendered) {
    g_free(rendered->path);
    g_clear_pointer(&rendered->headers, g_ptr_array_unref);
    g_free(rendered->body);
}
