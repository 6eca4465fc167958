#include "serializability/value_token.h"

#include "base/generated_token.h"

#include <math.h>

#define ENCODED_TOKEN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/=_-.$"

/* Returns the end of the prefix of `text` that matches `format`, or nullptr. In `format`, 9 matches
 * a digit, f a hexadecimal digit, and T either T or a space. */
static const char *match_format(const char *text, const char *format) {
    for (; *format; text++, format++) {
        const bool is_match = *format == '9' ? g_ascii_isdigit(*text)
                              : *format == 'f'
                                  ? g_ascii_isxdigit(*text)
                                  : *text == *format || (*format == 'T' && *text == ' ');
        if (!is_match)
            return nullptr;
    }
    return text;
}

static int parse_digits(const char *text, int count) {
    int number = 0;
    for (int i = 0; i < count; i++)
        number = number * 10 + text[i] - '0';
    return number;
}

static bool read_time(const char *text, ValueToken *token) {
    const char *after_date = match_format(text, "9999-99-99T");
    const char *time = after_date ? after_date : text, *end = match_format(time, "99:99:99");
    if (!end)
        return false;
    const bool is_integer = !match_format(end, ".9");
    struct tm fields = {.tm_year = after_date ? parse_digits(text, 4) - 1900 : 70,
                        .tm_mon = after_date ? parse_digits(text + strlen("YYYY-"), 2) - 1 : 0,
                        .tm_mday = after_date ? parse_digits(text + strlen("YYYY-MM-"), 2) : 1,
                        .tm_hour = parse_digits(time, 2),
                        .tm_min = parse_digits(time + strlen("hh:"), 2)};

    const double seconds = g_ascii_strtod(time + strlen("hh:mm:"), nullptr);
    *token = (ValueToken){VALUE_TOKEN_TIME, text,
                          is_integer ? end : end + 1 + strspn(end + 1, G_CSET_DIGITS),
                          (double)timegm(&fields) + seconds, is_integer};
    return true;
}

static bool read_uuid(const char *text, ValueToken *token) {
    const char *end = match_format(text, "ffffffff-ffff-ffff-ffff-ffffffffffff");
    *token = (ValueToken){.kind = VALUE_TOKEN_UUID, .start = text, .end = end};
    return end != nullptr;
}

static bool read_number(const char *text, ValueToken *token) {
    if (!g_ascii_isdigit(text[*text == '-']) || text[(*text == '-') + 1] == 'x')
        return false;
    char *end;
    const double value = g_ascii_strtod(text, &end);
    *token = (ValueToken){VALUE_TOKEN_NUMBER, text, end, value,
                          !memchr(text, '.', (size_t)(end - text))};
    return !g_ascii_isalpha(*end);
}

static bool read_encoded_token(const char *text, ValueToken *token) {
    const size_t length = strspn(text, ENCODED_TOKEN_CHARACTERS);
    bool has_mixed_characters = false;
    for (size_t i = 1; i < length; i++) {
        ValueToken embedded_token;
        if (!g_ascii_isalnum(text[i - 1]) &&
            (read_uuid(text + i, &embedded_token) || read_time(text + i, &embedded_token)))
            return false;
        has_mixed_characters |= g_ascii_isalpha(text[i]) &&
                                (g_ascii_isdigit(text[i - 1]) ||
                                 g_ascii_isupper(text[i]) > g_ascii_isupper(text[i - 1])) &&
                                g_ascii_isalnum(text[i - 1]);
    }
    *token = (ValueToken){.kind = VALUE_TOKEN_WORD, .start = text, .end = text + length};
    return length >= MIN_ENCODED_TOKEN_LENGTH && has_mixed_characters;
}

ValueToken value_token_read(const char *text) {
    ValueToken token, encoded_token;
    if (read_uuid(text, &token) || read_time(text, &token))
        return token;
    const bool is_number = read_number(text, &token);
    if (read_encoded_token(text, &encoded_token) && (!is_number || encoded_token.end > token.end))
        return encoded_token;
    if (is_number)
        return token;
    const size_t length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS);
    return (ValueToken){.kind = length ? VALUE_TOKEN_WORD : VALUE_TOKEN_SYMBOL,
                        .start = text,
                        .end = text + MAX(length, 1)};
}

static ValueToken convert_recent_unix_time(ValueToken number) {
    const double max_age_s = 2 * 365 * 86400.0, now_s = (double)g_get_real_time() / G_USEC_PER_SEC;
    for (int64_t scale = 1; scale <= G_USEC_PER_SEC * INT64_C(1000); scale *= 1000)
        if (fabs(number.numeric_value / (double)scale - now_s) < max_age_s)
            return (ValueToken){VALUE_TOKEN_TIME, number.start, number.end,
                                number.numeric_value / (double)scale,
                                number.is_integer && scale == 1};
    return number;
}

/* Reads a run of hexadecimal digits that is too long to occur by chance in a Base64 token. */
static bool read_hex_token(const char *text, ValueToken *token) {
    const size_t length = strspn(text, G_CSET_DIGITS "abcdefABCDEF");
    *token = (ValueToken){.kind = VALUE_TOKEN_WORD, .start = text, .end = text + length};
    return length >= MIN_HEX_TOKEN_LENGTH && !g_ascii_isalnum(*token->end);
}

ValueToken value_token_read_lenient(const char *text) {
    ValueToken token;
    const char *end = text;
    /* An equals sign that is not Base64 padding separates a name from its value. */
    while (*end && strchr(ENCODED_TOKEN_CHARACTERS, *end) &&
           !(*end == '=' && end[1] && end[1] != '=' && strchr(ENCODED_TOKEN_CHARACTERS, end[1]))) {
        const bool may_start_token = end == text || !g_ascii_isalnum(end[-1]);
        if (may_start_token &&
            (read_uuid(end, &token) || read_time(end, &token) || read_hex_token(end, &token))) {
            if (end == text)
                return token;
            break;
        }
        end++;
    }
    if (end == text)
        return (ValueToken){.kind = VALUE_TOKEN_SYMBOL, .start = text, .end = text + 1};
    return read_number(text, &token) && token.end == end
               ? convert_recent_unix_time(token)
               : (ValueToken){.kind = VALUE_TOKEN_WORD, .start = text, .end = end};
}

uint64_t value_token_hash(const ValueToken *token) {
    uint64_t hash = token->kind;
    for (const char *cursor = token->start; cursor < token->end; cursor++)
        hash = hash_add_integer(hash, (unsigned char)*cursor);
    return hash;
}
