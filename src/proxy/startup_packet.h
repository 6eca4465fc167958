/* Parses the first packet of a connection, which has a length but no type byte. The input is
 * untrusted, and the module performs no I/O. */
#pragma once

#include "proxy/wire_message.h"

typedef enum : uint8_t {
    STARTUP_PACKET_LOGIN,
    STARTUP_PACKET_ENCRYPTION,
    STARTUP_PACKET_CANCEL
} StartupPacketKind;

typedef struct {
    StartupPacketKind kind;
    size_t size;
    uint32_t pid, cancel_key; /* identify the connection to cancel */
    bool requests_newer_protocol;
    /* Alternating names and values for a login, otherwise nullptr; the caller unrefs the array. */
    GPtrArray *settings;
} StartupPacket;

/* Parses the packet at the start of `bytes`. `startup` is valid only after FRAME_COMPLETE. */
[[nodiscard]] FrameStatus startup_packet_parse(const GString *bytes, StartupPacket *startup);
