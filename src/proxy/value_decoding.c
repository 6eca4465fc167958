#include "proxy/value_decoding.h"

#include "sql/fingerprint.h"
#include "sql/sql_text.h"

static bool is_integer_type(uint32_t type) {
    return type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8;
}

static char *decode_integer(const char *bytes, size_t length) {
    uint64_t number = *bytes & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return g_strdup_printf("%" PRId64, (int64_t)number);
}

static char *decode_value_on_server(Connection *decoder, uint32_t type, const char *bytes,
                                    size_t length) {
    const int size = (int)length, binary = 1;
    g_autoptr(StatementResult) result = result_new_from_libpq(
        PQexecParams(decoder->libpq, "SELECT $1", 1, &type, &bytes, &size, &binary, 0));
    return result && result->rows ? g_strdup(rows_get_cell(result->rows, 0, 0)) : nullptr;
}

static char *format_hexadecimal(const char *bytes, size_t length) {
    GString *text = g_string_new("\\x");
    for (size_t i = 0; i < length; i++)
        g_string_append_printf(text, "%02x", (unsigned char)bytes[i]);
    return g_string_free(text, FALSE);
}

static char *decode_value(uint32_t type, bool binary, const char *bytes, size_t length,
                          Connection *decoder) {
    const bool is_text = type == TYPE_TEXT || type == TYPE_VARCHAR || type == TYPE_BPCHAR ||
                         type == TYPE_NAME || type == TYPE_JSON;
    if (!binary || is_text || !length || (!type && g_utf8_validate_len(bytes, length, nullptr)))
        return g_strndup(length ? bytes : "", length);
    if (is_integer_type(type) && length <= sizeof(int64_t))
        return decode_integer(bytes, length);
    if (type == TYPE_BOOL)
        return g_strdup(*bytes ? "t" : "f");
    char *text = decoder && type ? decode_value_on_server(decoder, type, bytes, length) : nullptr;
    return text ? text : format_hexadecimal(bytes, length);
}

static char *format_parameter_literal(const Portal *portal, guint index, Connection *decoder) {
    if (!portal->parameter_values->pdata[index])
        return g_strdup("NULL");
    const GArray *types = portal->statement->parameter_types;
    const uint32_t type = index < types->len ? g_array_index(types, uint32_t, index) : 0;
    size_t length;
    const char *bytes = g_bytes_get_data(portal->parameter_values->pdata[index], &length);
    g_autofree char *text = decode_value(type, is_binary_format(portal->parameter_formats, index),
                                         bytes, length, decoder);
    if (is_integer_type(type) && *text && !text[strspn(text, G_CSET_DIGITS)])
        return g_steal_pointer(&text);
    GString *literal = g_string_new(nullptr);
    sql_append_literal(literal, text);
    return g_string_free(literal, FALSE);
}

char *portal_render_sql(const Portal *portal, Connection *decoder) {
    g_autoptr(GPtrArray) literals = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < portal->parameter_values->len; i++)
        g_ptr_array_add(literals, format_parameter_literal(portal, i, decoder));
    return sql_substitute_parameters(portal->statement->sql, literals);
}

void decode_parameter_description(const WireMessage *message, GArray *types) {
    WireReader reader = wire_message_create_reader(message);
    g_array_set_size(types, wire_reader_read_integer(&reader, 2));
    EACH_ITEM (uint32_t, type, types)
        *type = wire_reader_read_integer(&reader, 4);
}

Rows *decode_row_description(const WireMessage *message) {
    constexpr int TABLE_AND_COLUMN_ID_BYTES = 6;
    constexpr int SIZE_AND_FORMAT_BYTES = 8;
    WireReader reader = wire_message_create_reader(message);
    Rows *rows = rows_new((int)wire_reader_read_integer(&reader, 2));
    for (int column = 0; column < rows->column_count; column++) {
        const char *name = wire_reader_read_string(&reader);
        wire_reader_read_integer(&reader, TABLE_AND_COLUMN_ID_BYTES);
        rows_set_column(rows, column, name, wire_reader_read_integer(&reader, 4));
        wire_reader_read_integer(&reader, SIZE_AND_FORMAT_BYTES);
    }
    return rows;
}

void decode_data_row(const WireMessage *message, const GArray *formats, Connection *decoder,
                     Rows *rows) {
    WireReader reader = wire_message_create_reader(message);
    wire_reader_read_integer(&reader, 2);
    for (int column = 0; column < rows->column_count; column++) {
        size_t length;
        const char *bytes = wire_reader_read_value(&reader, &length);
        g_autofree char *text =
            bytes ? decode_value(rows->columns[column].type_oid,
                                 formats && is_binary_format(formats, (guint)column), bytes, length,
                                 decoder)
                  : nullptr;
        rows_add_cell(rows, text);
    }
    rows->row_count += rows->column_count == 0;
}
