/* Lays out the transport's tasks and products, and runs them tier by tier. */
#include "models/glmm/sample/transport.h"

#include <stdio.h>
#include <string.h>

#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"

enum {
    CPU_TASK_WORK = 512,    /* levels times the square of their size */
    MAX_DEVICE_TASKS = 128, /* of one group */
    MIN_PIECE_COUPLINGS = 4 * GS_GROUP_SIZE,
    SPARE_PIECES = 256, /* beyond one for each upstream parameter */
};

void gs_plan_transport(gs_transport *transport, const gs_effects *effects, size_t upstream_count,
                       size_t *next_input) {
    size_t first = *next_input;
    *transport = (gs_transport){
        effects, .job = {.effects = (uint32_t)effects->count, .precision_row = (uint32_t)first},
        .upstream_row = first + 1, .root_row = first + 1 + upstream_count,
        .upstream_count = upstream_count};
    *next_input = transport->root_row + effects->squares;
}

static size_t task_count_of(const gs_transport *t, const gs_effect_group *group) {
    if (t->store.device->opencl)
        return gs_min(gs_divide_up(group->levels, GS_GROUP_SIZE), MAX_DEVICE_TASKS);
    return gs_divide_up(group->levels, gs_max(CPU_TASK_WORK / (group->size * group->size), 1));
}

static void lay_out_frozen(gs_transport *t) {
    const gs_effects *e = t->effects;
    t->frozen_count = e->count;
    for (size_t g = 0; g < e->group_count; g++) {
        const gs_effect_group *group = &e->groups[g];
        t->curvatures[g] = t->frozen_count;
        t->frozen_count += gs_effect_count(group) * group->size;
        t->max_size = gs_max(t->max_size, group->size);
        for (size_t h = 0; h < e->group_count; h++) {
            t->nested_starts[g][h] = t->nested_count;
            t->nested_count += group->parents[h] ? gs_effect_count(group) * e->groups[h].size : 0;
        }
    }
    t->frozen_count += e->squares;
}

gs_status gs_reserve_transport(gs_transport *transport, gs_lanes *lanes, gs_call *call) {
    gs_transport *t = transport;
    const gs_effects *e = t->effects;
    t->lanes = lanes;
    t->store = gs_store_on(lanes->store.device);
    lay_out_frozen(t);
    if (t->frozen_count >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "the levels' curvatures have %zu entries, of at most %u", t->frozen_count,
                       UINT32_MAX);
    for (size_t g = 0; g < e->group_count; g++) {
        const gs_effect_group *group = &e->groups[g];
        t->group_sums[g] =
            gs_add_sums(lanes, GS_LEVEL_ROOT + group->size * group->size, task_count_of(t, group));
    }
    lanes->outgoing_room = t->upstream_count + SPARE_PIECES;
    t->job.width = (uint32_t)lanes->width;
    t->job.child_row = gs_add_rows(lanes, e->tier_starts[e->tiers - 1]);
    t->job.adjoint_row = gs_add_rows(lanes, e->count);
    t->job.effect_row = gs_add_rows(lanes, e->count);
    t->job.shift_row = gs_add_rows(lanes, e->count);
    t->job.score_row = (uint32_t)lanes->rows;
    return GS_OK;
}

static gs_status store_tasks(gs_transport *t, gs_call *call) {
    const gs_effects *e = t->effects;
    size_t count = 0;
    for (size_t g = 0; g < e->group_count; g++)
        count += t->group_sums[g].terms;
    gs_level_task *next = t->tasks = gs_arena_alloc(&t->store.arena, count, sizeof *t->tasks);
    GS_TRY(gs_arena_check(&t->store.arena, call));
    for (size_t k = 0; k < e->group_count; k++) {
        size_t g = e->order[k];
        const gs_effect_group *group = &e->groups[g];
        gs_lane_sums sums = t->group_sums[g];
        gs_tier *tier = &t->tiers[group->tier];
        tier->first_task = (size_t)(next - t->tasks) - tier->task_count;
        tier->task_count += sums.terms;
        for (uint32_t term = 0; term < sums.terms; term++)
            *next++ = (gs_level_task){(uint32_t)group->size,
                                      (uint32_t)group->levels,
                                      (uint32_t)(group->levels * term / sums.terms),
                                      (uint32_t)(group->levels * (term + 1) / sums.terms),
                                      (uint32_t)group->first,
                                      (uint32_t)(t->root_row + group->square),
                                      group->tier + 1 < e->tiers,
                                      (uint32_t)t->curvatures[g],
                                      (uint32_t)(t->frozen_count - e->squares + group->square),
                                      term,
                                      sums};
    }
    return gs_share_indices(&t->store, &t->tasks->size,
                            count * (sizeof *t->tasks / sizeof(uint32_t)), &t->task_buffer, call);
}

static void list_nested(const gs_transport *t, size_t g, size_t h) {
    const gs_effect_group *group = &t->effects->groups[g], *ancestor = &t->effects->groups[h];
    for (size_t column = 0; column < ancestor->size; column++)
        for (size_t k = 0; k < gs_effect_count(group); k++)
            gs_nested_couplings(t, g, h, column)[k] = (gs_coupling){
                (uint32_t)(group->first + k),
                (uint32_t)(t->job.effect_row +
                           gs_effect_at(ancestor, group->parents[h][k % group->levels], column)),
                0};
}

gs_status gs_store_transport(gs_transport *transport, gs_call *call) {
    gs_transport *t = transport;
    const gs_effects *e = t->effects;
    GS_TRY(store_tasks(t, call));
    t->first_pieces = gs_arena_alloc(&t->store.arena, t->upstream_count + 1, sizeof(size_t));
    t->frozen = gs_arena_doubles(&t->store.arena, t->frozen_count);
    if (!t->store.device->opencl)
        t->numbers = gs_arena_doubles(&t->store.arena,
                                      gs_thread_count() * (GS_LEVEL_NUMBERS(t->max_size) + 16));
    GS_TRY(gs_arena_check(&t->store.arena, call));
    memcpy(t->frozen + t->frozen_count - e->squares, e->bases, e->squares * sizeof *e->bases);
    GS_TRY(gs_share_reals(&t->store, t->frozen, t->frozen_count, &t->frozen_buffer, call));
    GS_TRY(gs_grow_couplings(t, t->nested_count, call));
    for (size_t g = 0; g < e->group_count; g++)
        for (size_t h = 0; h < e->group_count; h++)
            if (e->groups[g].parents[h])
                list_nested(t, g, h);
    t->coupling_count = t->nested_count;
    gs_buffer *by_lane[] = {&t->z, &t->gradients, &t->reported};
    for (size_t k = 0; k < GS_COUNT(by_lane); k++)
        GS_TRY(gs_store_reals(&t->store, e->count * t->lanes->width, by_lane[k], call));
    return gs_send_couplings(t, call);
}

void gs_release_transport(gs_transport *transport) {
    for (size_t k = 0; k < GS_MAX_GROUPS; k++) {
        gs_release_product(&transport->tiers[k].shifts);
        gs_release_product(&transport->tiers[k].children);
    }
    gs_store_release(&transport->store);
}

gs_status gs_grow_couplings(gs_transport *transport, size_t count, gs_call *call) {
    gs_transport *t = transport;
    if (t->coupling_count + count <= t->capacity)
        return GS_OK;
    gs_coupling *grown;
    size_t capacity = gs_max(t->coupling_count + count, 4 * t->capacity);
    GS_TRY(gs_store_array(&t->store, capacity, sizeof *grown, (void *)&grown, call));
    if (t->coupling_count)
        memcpy(grown, t->couplings, t->coupling_count * sizeof *grown);
    t->couplings = grown;
    t->capacity = capacity;
    return GS_OK;
}

gs_status gs_send_frozen(const gs_transport *transport, gs_call *call) {
    const gs_transport *t = transport;
    return t->store.device->opencl
               ? gs_upload_reals(&t->store, t->frozen_buffer, 0, t->frozen_count, t->frozen, call)
               : GS_OK;
}

/* Builds a tier's `shifts`, or its `children`, which has the couplings transposed. */
static gs_status build_product(gs_store *scratch, gs_transport *t, size_t tier, bool is_transposed,
                               gs_call *call) {
    size_t first = t->effects->tier_starts[tier], count = t->effects->tier_starts[tier + 1] - first;
    size_t listed = is_transposed ? t->nested_count : t->coupling_count, entries = 0;
    int32_t *codes;
    GS_TRY(gs_store_array(scratch, listed, sizeof *codes, (void *)&codes, call));
    for (size_t k = 0; k < listed; k++) {
        const gs_coupling *c = &t->couplings[k];
        size_t effect = is_transposed ? c->source - t->job.effect_row : c->effect;
        codes[k] = effect >= first && effect < first + count ? (int32_t)(effect - first) : -1;
        entries += codes[k] >= 0;
    }
    gs_lane_product *product = is_transposed ? &t->tiers[tier].children : &t->tiers[tier].shifts;
    gs_product_shape shape = {(is_transposed ? t->job.child_row : t->job.shift_row) + first, count,
                              entries, 0};
    GS_TRY(gs_begin_product(product, t->lanes, shape, call));
    GS_TRY(gs_sort_by_level(codes, listed, count, product->starts, product->indices, call));
    for (size_t k = 0; k < entries; k++) {
        const gs_coupling *c = &t->couplings[product->indices[k]];
        product->indices[k] = is_transposed ? t->job.adjoint_row + c->effect : c->source;
        product->factors[k] = c->factor;
    }
    return gs_finish_product(product, call);
}

static gs_status send_product(gs_transport *t, size_t tier, bool is_transposed, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(t->store.device, build_product, t, tier, is_transposed, call);
}

static gs_status send_upstream(gs_transport *t, gs_call *call) {
    gs_lane_product *product = &t->lanes->outgoing;
    const gs_coupling *couplings = t->couplings + t->nested_count;
    size_t entries = t->coupling_count - t->nested_count, pieces = 0;
    size_t length = gs_max(MIN_PIECE_COUPLINGS, gs_divide_up(entries, SPARE_PIECES));
    gs_product_shape shape = {gs_outgoing_row(t->lanes), t->lanes->outgoing_room, entries, 0};
    GS_TRY(gs_begin_product(product, t->lanes, shape, call));
    for (size_t source = 0, k = 0; source < t->upstream_count; t->first_pieces[++source] = pieces)
        for (size_t first = k; k < entries && couplings[k].source == t->upstream_row + source;
             k++) {
            if ((k - first) % length == 0)
                product->starts[pieces++] = (uint32_t)k;
            product->indices[k] = t->job.adjoint_row + couplings[k].effect;
            product->factors[k] = couplings[k].factor;
        }
    product->count = pieces;
    product->starts[pieces] = (uint32_t)entries;
    return pieces ? gs_finish_product(product, call) : GS_OK;
}

gs_status gs_send_couplings(gs_transport *transport, gs_call *call) {
    for (size_t tier = 0; tier < transport->effects->tiers; tier++) {
        GS_TRY(send_product(transport, tier, false, call));
        if (tier + 1 < transport->effects->tiers)
            GS_TRY(send_product(transport, tier, true, call));
    }
    return send_upstream(transport, call);
}

typedef struct {
    const gs_transport *transport;
    gs_transport_job job;
    gs_buffer z;
} sweep;

/* The commonest sizes get loops of their own, which keep a level in registers. */
static void run_task(const void *context, uint32_t number, uint32_t lane, size_t worker) {
    const sweep *s = context;
    const gs_transport *t = s->transport;
    gs_level_task task = t->tasks[s->job.first_task + number];
    gs_transport_arrays all = {.frozen = t->frozen,
                               s->z.handle,
                               t->gradients.handle,
                               .reported = t->reported.handle},
                        arrays = gs_arrays_of_lane(all, s->job, lane);
    gs_lane column = gs_lane_of(t->lanes->table.handle, s->job.width, lane);
    double one[GS_LEVEL_NUMBERS(1)], two[GS_LEVEL_NUMBERS(2)];
    if (task.size == 1)
        gs_transport_levels(NULL, one, 1, s->job, task, arrays, column);
    else if (task.size == 2)
        gs_transport_levels(NULL, two, 2, s->job, task, arrays, column);
    else
        gs_transport_levels(NULL, t->numbers + worker * (GS_LEVEL_NUMBERS(t->max_size) + 16),
                            task.size, s->job, task, arrays, column);
}

static gs_status run_tier(const gs_transport *t, const gs_tier *tier, gs_transport_mode mode,
                          bool is_backward, gs_call *call) {
    sweep s = {t, t->job, mode.ignores_z ? (gs_buffer){0} : t->z};
    s.job.first_task = (uint32_t)tier->first_task;
    s.job.first_effect = (uint32_t)t->effects->tier_starts[tier - t->tiers];
    s.job.is_linear = mode.is_linear;
    s.job.is_backward = is_backward;
    if (!t->store.device->opencl)
        return gs_run_lanes(t->lanes, tier->task_count, t->frozen_count, run_task, &s, call);
    char options[32];
    snprintf(options, sizeof options, "-DGS_MAX_SIZE=%d",
             t->max_size == 1   ? 1
             : t->max_size <= 4 ? 4
                                : GS_MAX_DEVICE_COLUMNS);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(t->store.device, "transport_levels", options, &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&s.job),
                                        GS_CL_BUFFER(&t->task_buffer),
                                        GS_CL_BUFFER(&t->lanes->table),
                                        GS_CL_BUFFER(&t->frozen_buffer),
                                        GS_CL_BUFFER(&s.z),
                                        GS_CL_BUFFER(&t->gradients),
                                        GS_CL_BUFFER(&t->reported),
                                        GS_CL_BUFFER(&tier->shifts.start_buffer),
                                        GS_CL_BUFFER(&tier->shifts.job.indices),
                                        GS_CL_BUFFER(&tier->shifts.job.factors)};
    return gs_cl_launch(kernel, tier->task_count * t->job.width, arguments, GS_COUNT(arguments),
                        call);
}

gs_status gs_transport_forward(const gs_transport *transport, gs_transport_mode mode,
                               gs_call *call) {
    for (size_t k = 0; k < transport->effects->tiers; k++) {
        if (!transport->store.device->opencl) /* the kernel spares that launch */
            GS_TRY(gs_apply_product(&transport->tiers[k].shifts, call));
        GS_TRY(run_tier(transport, &transport->tiers[k], mode, false, call));
    }
    return GS_OK;
}

gs_status gs_transport_backward(const gs_transport *transport, gs_transport_mode mode,
                                gs_call *call) {
    for (size_t k = transport->effects->tiers; k-- > 0;) {
        GS_TRY(gs_apply_product(&transport->tiers[k].children, call));
        GS_TRY(run_tier(transport, &transport->tiers[k], mode, true, call));
    }
    return GS_OK;
}

gs_status gs_find_shifts(const gs_transport *transport, gs_call *call) {
    for (size_t k = 0; k < transport->effects->tiers; k++)
        GS_TRY(gs_apply_product(&transport->tiers[k].shifts, call));
    return GS_OK;
}
