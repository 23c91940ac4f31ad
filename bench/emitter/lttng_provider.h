// LTTng's equivalent of jankbox_counter. LTTng includes this file several times, hence the odd guard.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "bench/emitter/lttng_provider.h"

#if !defined(BENCH_LTTNG_PROVIDER_H_) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_PROVIDER_H_

#include <lttng/tracepoint.h>
#include <stdint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, counter, LTTNG_UST_TP_ARGS(uint32_t, name, int64_t, value),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, name, name)
                                                   lttng_ust_field_integer(int64_t, value, value)))

#endif

#include <lttng/tracepoint-event.h>
