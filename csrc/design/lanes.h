/* A table of float64 on a device, with a column for each of a sampler's chains. A column is called
 * a *lane*. Every value that passes from one kernel to the next has a row.
 *
 * The first rows are *inputs*, which the host sends. Other rows are the terms of *sums*, whose
 * results the host receives. One evaluation thus takes one upload and one download, however many
 * kernels lie between them. */
#ifndef GS_DESIGN_LANES_H
#define GS_DESIGN_LANES_H

#include "base/size.h"
#include "design/levels/store.h"
#include "design/segments.h"
#include "kernels/design/lanes.h"

/* A sparse matrix that sets some consecutive rows of the table to combinations of other rows. A
 * zeroed struct may be released, and applying it does nothing. */
typedef struct {
    gs_store store, host;
    size_t count;
    /* As in segments.h. The caller fills these between gs_begin_product and gs_finish_product. */
    uint32_t *starts, *indices;
    double *factors;
    gs_buffer start_buffer; /* lets a kernel apply it itself */
    gs_segments segments;
    gs_segment_job job;
} gs_lane_product;

/* A zeroed struct may be released. */
typedef struct {
    gs_store store;
    size_t width, rows, input_count, result_count;
    struct gs_lane_run *runs; /* the sums, the latest first */
    size_t first_result;
    gs_buffer table, run_buffer;
    double *inputs, *results; /* on the host, row by row */

    /* Its rows are received after the sums. It sets up to `outgoing_room` rows from gs_outgoing_row
     * on, and on OpenCL each of them takes one work-group. */
    gs_lane_product outgoing;
    size_t outgoing_room;
} gs_lanes;

/* Rows and sums are then added, and the table is allocated. */
static inline gs_lanes gs_lanes_on(gs_device *device, size_t lanes, size_t inputs) {
    return (gs_lanes){gs_store_on(device), gs_round_up(lanes, GS_LANE_QUAD), inputs,
                      .input_count = inputs};
}

/* Returns the first new row. gs_allocate_lanes fails if the rows are too many for its type. */
uint32_t gs_add_rows(gs_lanes *lanes, size_t count);
gs_lane_sums gs_add_sums(gs_lanes *lanes, size_t count, size_t terms);

/* The table starts as zeros. */
gs_status gs_allocate_lanes(gs_lanes *lanes, gs_call *call);

void gs_release_lanes(gs_lanes *lanes);

static inline size_t gs_outgoing_row(const gs_lanes *lanes) {
    return lanes->first_result + lanes->result_count;
}

static inline double *gs_input(const gs_lanes *lanes, size_t row, size_t lane) {
    return lanes->inputs + row * lanes->width + lane;
}

static inline double gs_result(const gs_lanes *lanes, gs_lane_sums sums, size_t sum, size_t lane) {
    return lanes->results[(sums.first_result + sum) * lanes->width + lane];
}

static inline double gs_outgoing_result(const gs_lanes *lanes, size_t row, size_t lane) {
    return lanes->results[(lanes->result_count + row) * lanes->width + lane];
}

gs_status gs_send_inputs(const gs_lanes *lanes, gs_call *call);
gs_status gs_receive_results(const gs_lanes *lanes, gs_call *call);

/* Copy whole rows to or from the host. */
gs_status gs_read_rows(const gs_lanes *lanes, size_t first, size_t count, double *values,
                       gs_call *call);
gs_status gs_write_rows(const gs_lanes *lanes, size_t first, size_t count, const double *values,
                        gs_call *call);

/* Runs a task for each active lane on the CPU. `cost` is about the number of values that a lane's
 * tasks touch together. */
typedef void gs_lane_task(const void *context, uint32_t task, uint32_t lane, size_t worker);
gs_status gs_run_lanes(const gs_lanes *lanes, size_t tasks, size_t cost, gs_lane_task *run,
                       const void *context, gs_call *call);

typedef struct {
    size_t first_row, count;      /* the rows that it sets */
    size_t entries, first_factor; /* the entries before `first_factor` have a factor of 1 */
} gs_product_shape;

/* Releases what the product held before. */
gs_status gs_begin_product(gs_lane_product *product, const gs_lanes *lanes, gs_product_shape shape,
                           gs_call *call);
gs_status gs_finish_product(gs_lane_product *product, gs_call *call);
void gs_release_product(gs_lane_product *product);

static inline gs_status gs_apply_product(const gs_lane_product *product, gs_call *call) {
    return gs_sum_segments_into(&product->segments, &product->job, product->job.source, call);
}

#endif
