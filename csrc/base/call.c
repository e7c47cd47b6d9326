/* Error messages, and polling for interrupts. */
#include "base/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/system.h"

static const double poll_seconds = 0.05;

void gs_set_message(gs_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
}

gs_status gs_poll(gs_call *call) {
    if (!call->should_stop)
        return GS_OK;
    double now = gs_seconds();
    if (call->next_poll == 0)
        call->next_poll = now + poll_seconds;
    if (now < call->next_poll)
        return GS_OK;
    call->next_poll = now + poll_seconds;
    return call->should_stop(call->context) ? GS_FAIL(call, GS_INTERRUPTED, "interrupted") : GS_OK;
}
