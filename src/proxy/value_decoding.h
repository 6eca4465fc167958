/* Decodes parameters and results from the text or binary wire format into text.
 *
 * A `decoder` parameter is an idle connection that decodes binary values of types that this module
 * does not support, or nullptr. A value that cannot be decoded is formatted in hexadecimal. */
#pragma once

#include "pg/connection.h"
#include "proxy/message_batch.h"

/* Returns the SQL of `portal` with its parameter values substituted. The caller frees the
 * result. */
char *portal_render_sql(const Portal *portal, Connection *decoder);

/* These functions decode the server's ParameterDescription, RowDescription and DataRow messages.
 * `formats` is nullptr if all columns are text. */
void decode_parameter_description(const WireMessage *message, GArray *types);
Rows *decode_row_description(const WireMessage *message);
void decode_data_row(const WireMessage *message, const GArray *formats, Connection *decoder,
                     Rows *rows);
