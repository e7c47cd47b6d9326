/* Lays out the table, moves its inputs and results, and stores its sparse products. */
#include "design/lanes.h"

#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"

/* Fewer values stay on one thread, as moving them between the cores' caches would cost more. */
enum { MIN_SHARED_VALUES = 4 << 10 };

struct gs_lane_run {
    gs_lane_sums sums;
    size_t count;
    struct gs_lane_run *earlier;
};

uint32_t gs_add_rows(gs_lanes *lanes, size_t count) {
    size_t first = lanes->rows;
    lanes->rows += gs_min(count, UINT32_MAX);
    return (uint32_t)first;
}

gs_lane_sums gs_add_sums(gs_lanes *lanes, size_t count, size_t terms) {
    gs_lane_sums sums = {gs_add_rows(lanes, gs_size_product(count, terms)), (uint32_t)terms,
                         (uint32_t)lanes->result_count};
    struct gs_lane_run *run = gs_arena_alloc(&lanes->store.arena, 1, sizeof *run);
    if (run) {
        *run = (struct gs_lane_run){sums, count, lanes->runs};
        lanes->runs = run;
    }
    lanes->result_count += count;
    return sums;
}

static gs_status share_runs(gs_lanes *lanes, gs_call *call) {
    uint32_t *pairs = gs_arena_alloc(&lanes->store.arena, 2 * lanes->result_count, sizeof *pairs);
    GS_TRY(gs_arena_check(&lanes->store.arena, call));
    for (const struct gs_lane_run *run = lanes->runs; run; run = run->earlier)
        for (uint32_t k = 0; k < run->count; k++) {
            uint32_t *pair = pairs + 2 * ((size_t)run->sums.first_result + k);
            pair[0] = (uint32_t)gs_term_row(run->sums, k, 0);
            pair[1] = run->sums.terms;
        }
    return gs_share_indices(&lanes->store, pairs, 2 * lanes->result_count, &lanes->run_buffer,
                            call);
}

static bool is_on_host(const gs_lanes *lanes) {
    return !lanes->store.device->opencl;
}

gs_status gs_allocate_lanes(gs_lanes *lanes, gs_call *call) {
    gs_store *store = &lanes->store;
    lanes->first_result = gs_add_rows(lanes, lanes->result_count + lanes->outgoing_room);
    if (lanes->rows >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "the rows and the effects are too many for the sampler's 32-bit indices");
    GS_TRY(share_runs(lanes, call));
    GS_TRY(gs_store_reals(store, lanes->rows * lanes->width, &lanes->table, call));
    GS_TRY(gs_clear_reals(store, lanes->table, 0, lanes->rows * lanes->width, call));
    if (is_on_host(lanes)) {
        lanes->inputs = lanes->table.handle;
        lanes->results = lanes->inputs + lanes->first_result * lanes->width;
        return GS_OK;
    }
    lanes->inputs = gs_arena_doubles(&store->arena, lanes->input_count * lanes->width);
    lanes->results =
        gs_arena_doubles(&store->arena, (lanes->rows - lanes->first_result) * lanes->width);
    return gs_arena_check(&store->arena, call);
}

void gs_release_lanes(gs_lanes *lanes) {
    gs_release_product(&lanes->outgoing);
    gs_store_release(&lanes->store);
}

gs_status gs_read_rows(const gs_lanes *lanes, size_t first, size_t count, double *values,
                       gs_call *call) {
    size_t bytes = lanes->width * sizeof *values;
    return gs_buffer_read(&lanes->table, first * bytes, values, count * bytes, call);
}

gs_status gs_write_rows(const gs_lanes *lanes, size_t first, size_t count, const double *values,
                        gs_call *call) {
    size_t bytes = lanes->width * sizeof *values;
    gs_buffer table = lanes->table;
    return gs_buffer_write(&table, first * bytes, values, count * bytes, call);
}

gs_status gs_send_inputs(const gs_lanes *lanes, gs_call *call) {
    return is_on_host(lanes) ? GS_OK
                             : gs_write_rows(lanes, 0, lanes->input_count, lanes->inputs, call);
}

gs_status gs_receive_results(const gs_lanes *lanes, gs_call *call) {
    if (is_on_host(lanes)) {
        const uint32_t *runs = lanes->run_buffer.handle;
        for (size_t k = 0; k < lanes->result_count; k++)
            for (uint32_t lane = 0; lane < lanes->width; lane++)
                lanes->results[k * lanes->width + lane] =
                    gs_item_rows(gs_lane_of(lanes->inputs, (uint32_t)lanes->width, lane),
                                 runs[2 * k], runs[2 * k + 1]);
        return gs_apply_product(&lanes->outgoing, call);
    }
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(lanes->store.device, "sum_lanes", "", &kernel, call));
    const gs_lane_product *outgoing = &lanes->outgoing;
    const gs_cl_argument arguments[] = {
        GS_CL_BUFFER(&lanes->table),          GS_CL_UINT(lanes->width),
        GS_CL_BUFFER(&lanes->run_buffer),     GS_CL_UINT(lanes->result_count),
        GS_CL_UINT(lanes->first_result),      GS_CL_BUFFER(&outgoing->start_buffer),
        GS_CL_BUFFER(&outgoing->job.indices), GS_CL_BUFFER(&outgoing->job.factors)};
    size_t count = lanes->result_count + outgoing->count;
    GS_TRY(gs_cl_launch(kernel, count * lanes->width, arguments, GS_COUNT(arguments), call));
    return gs_read_rows(lanes, lanes->first_result, count, lanes->results, call);
}

typedef struct {
    const gs_lanes *lanes;
    gs_lane_task *run;
    const void *context;
} lane_job;

/* One thread takes all the lanes of a task, because they share the table's cache lines. */
static void run_task(void *context, size_t task, size_t worker) {
    const lane_job *job = context;
    for (uint32_t lane = 0; lane < job->lanes->width; lane++)
        if (*gs_input(job->lanes, GS_ACTIVE_ROW, lane) != 0)
            job->run(job->context, (uint32_t)task, lane, worker);
}

gs_status gs_run_lanes(const gs_lanes *lanes, size_t tasks, size_t cost, gs_lane_task *run,
                       const void *context, gs_call *call) {
    lane_job job = {lanes, run, context};
    if (cost * lanes->width < MIN_SHARED_VALUES)
        return gs_parallel_steps(tasks, tasks, run_task, &job, call);
    return gs_parallel_from_ends(tasks, run_task, &job, call);
}

void gs_release_product(gs_lane_product *product) {
    gs_segments_release(&product->segments);
    gs_store_release(&product->store);
    gs_store_release(&product->host);
}

gs_status gs_begin_product(gs_lane_product *product, const gs_lanes *lanes, gs_product_shape shape,
                           gs_call *call) {
    gs_lane_product *p = product;
    gs_release_product(p);
    if (shape.entries >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "the rows times the random columns are too many for 32-bit indices");
    gs_store store = gs_store_on(lanes->store.device);
    *p = (gs_lane_product){store, store, shape.count,
                           .job = {GS_FLOAT64, lanes->width, lanes->table,
                                   .first_factor = shape.first_factor,
                                   .first_sum = shape.first_row}};
    GS_TRY(gs_store_array(&p->host, shape.count + 1, sizeof *p->starts, (void *)&p->starts, call));
    GS_TRY(gs_store_array(&p->host, shape.entries, sizeof *p->indices, (void *)&p->indices, call));
    p->starts[shape.count] = (uint32_t)shape.entries;
    return gs_store_doubles(&p->host, shape.entries - shape.first_factor, &p->factors, call);
}

gs_status gs_finish_product(gs_lane_product *product, gs_call *call) {
    gs_lane_product *p = product;
    size_t entries = p->starts[p->count];
    GS_TRY(gs_segments_init(&p->segments, p->store.device, p->starts, p->count, call));
    GS_TRY(gs_share_indices(&p->store, p->starts, p->count + 1, &p->start_buffer, call));
    GS_TRY(gs_share_indices(&p->store, p->indices, entries, &p->job.indices, call));
    GS_TRY(gs_share_reals(&p->store, p->factors, entries - p->job.first_factor, &p->job.factors,
                          call));
    if (p->store.device->opencl)
        gs_store_release(&p->host);
    return GS_OK;
}
