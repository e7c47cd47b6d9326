#include "models/glm/visit.h"

#include "backend/opencl/context.h"
#include "base/system.h"

enum { MAX_SLOTS = 2 };

typedef struct {
    const gs_glm *model;
    gs_glm_visitor *visit;
    void *context;
    gs_glm_design slots[MAX_SLOTS]; /* buffers for the blocks that stream, taken in turn */
    size_t slot_count;

    /* What the loading thread shares with the caller. The counts are of blocks from the first. */
    gs_mutex lock;
    gs_condition changed;
    size_t loaded, visited;
    bool must_stop, has_stopped;
    gs_status load_status;
    gs_call load_call;
} tour;

/* The block, with the buffers of `holder`. */
static gs_glm block_of(const gs_glm *model, size_t number, const gs_glm_design *holder) {
    gs_glm block = *model;
    block.blocks = (gs_blocks){0};
    block.sample = NULL;
    block.sides = gs_sides_from(model->sides, &model->design, number * model->blocks.rows);
    block.design = *holder;
    block.design.rows = model->blocks.designs[number].rows;
    block.design.tiles = model->blocks.designs[number].tiles;
    block.design.setting = model->design.setting;
    block.design.offset_centre = model->design.offset_centre;
    return block;
}

static gs_status visit_resident(const gs_glm *model, size_t number, gs_glm_visitor *visit,
                                void *context, gs_call *call) {
    gs_glm block = block_of(model, number, &model->blocks.designs[number]);
    gs_glm_design *design = &block.design;
    if (!model->has_other_offset)
        return visit(context, &block, number * model->blocks.rows, call);
    gs_status status = gs_glm_allocate_rows(design, design->predictors, &design->offset, call);
    if (status == GS_OK)
        status = gs_pack_offset(design, &block.sides, call);
    if (status == GS_OK)
        status = visit(context, &block, number * model->blocks.rows, call);
    gs_buffer_release(&design->offset);
    return status;
}

static gs_glm streamed_block(const tour *t, size_t number) {
    size_t turn = number - t->model->blocks.resident;
    return block_of(t->model, number, &t->slots[turn % gs_max(t->slot_count, 1)]);
}

static gs_status load(const tour *t, size_t number, gs_call *call) {
    gs_glm block = streamed_block(t, number);
    return gs_blocks_load(&t->model->blocks, number, &block.sides, block.scaling, &block.design,
                          call);
}

/* The loader's polls wake the caller, which then polls in its turn. */
static bool loader_should_stop(void *context) {
    tour *t = context;
    gs_lock(&t->lock);
    bool must_stop = t->must_stop;
    gs_condition_wake_all(&t->changed);
    gs_unlock(&t->lock);
    return must_stop;
}

static void *load_ahead(void *context) {
    tour *t = context;
    gs_status status = GS_OK;
    gs_lock(&t->lock);
    while (status == GS_OK && !t->must_stop && t->loaded < t->model->blocks.count) {
        size_t number = t->loaded;
        if (number >= t->visited + t->slot_count) {
            gs_condition_wait(&t->changed, &t->lock);
            continue;
        }
        gs_unlock(&t->lock);
        status = load(t, number, &t->load_call);
        gs_lock(&t->lock);
        t->loaded += status == GS_OK;
        gs_condition_wake_all(&t->changed);
    }
    t->load_status = status;
    t->has_stopped = true;
    gs_condition_wake_all(&t->changed);
    gs_unlock(&t->lock);
    return NULL;
}

static gs_status await_block(tour *t, size_t number, gs_call *call) {
    for (;;) {
        gs_lock(&t->lock);
        if (t->loaded <= number && !t->has_stopped)
            gs_condition_wait(&t->changed, &t->lock);
        bool is_there = t->loaded > number, has_stopped = t->has_stopped;
        gs_unlock(&t->lock);
        if (is_there)
            return GS_OK;
        if (has_stopped)
            return GS_FAIL(call, t->load_status, "%s", t->load_call.message);
        GS_TRY(gs_poll(call));
    }
}

static gs_status free_slot(tour *t, gs_call *call) {
    GS_TRY(gs_device_synchronize(t->model->design.device, call));
    gs_lock(&t->lock);
    t->visited++;
    gs_condition_wake_all(&t->changed);
    gs_unlock(&t->lock);
    return GS_OK;
}

static gs_status visit_all(tour *t, bool has_loader, gs_call *call) {
    const gs_blocks *blocks = &t->model->blocks;
    for (size_t number = 0; number < blocks->resident; number++)
        GS_TRY(visit_resident(t->model, number, t->visit, t->context, call));
    for (size_t number = blocks->resident; number < blocks->count; number++) {
        GS_TRY(has_loader ? await_block(t, number, call) : load(t, number, call));
        gs_glm block = streamed_block(t, number);
        GS_TRY(t->visit(t->context, &block, number * blocks->rows, call));
        if (has_loader)
            GS_TRY(free_slot(t, call));
    }
    return GS_OK;
}

static void set_aside(tour *t, bool loads_aside) {
    for (gs_glm_design *slot = t->slots; slot < t->slots + t->slot_count; slot++)
        slot->x.loads_aside = slot->y.loads_aside = slot->trials.loads_aside =
            slot->weights.loads_aside = slot->offset.loads_aside = loads_aside;
}

static gs_status visit_overlapped(tour *t, gs_call *call) {
    /* The slots come from the pool, where earlier work may still be using them. */
    GS_TRY(gs_device_synchronize(t->model->design.device, call));
    gs_mutex_init(&t->lock);
    gs_condition_init(&t->changed);
    t->loaded = t->visited = t->model->blocks.resident;
    t->load_call = (gs_call){.should_stop = loader_should_stop, .context = t};
    set_aside(t, true);
    if (!gs_thread_start(load_ahead, t)) {
        set_aside(t, false);
        return visit_all(t, false, call);
    }
    gs_status status = visit_all(t, true, call);
    gs_lock(&t->lock);
    t->must_stop = true;
    gs_condition_wake_all(&t->changed);
    while (!t->has_stopped)
        gs_condition_wait(&t->changed, &t->lock);
    gs_unlock(&t->lock);
    return status;
}

/* The CPU takes one slot, as loading and the work would only compete for its threads. A device that
 * has no room for a second manages with one. */
static gs_status take_slots(tour *t, gs_call *call) {
    const gs_glm *model = t->model;
    const gs_blocks *blocks = &model->blocks;
    size_t wanted =
        gs_min(model->design.device->opencl ? MAX_SLOTS : 1, blocks->count - blocks->resident);
    for (; t->slot_count < wanted; t->slot_count++) {
        gs_glm_design *slot = &t->slots[t->slot_count];
        *slot = model->design;
        slot->tiles = blocks->rows / GS_TILE_ROWS;
        gs_status status = gs_design_allocate(slot, &model->sides, call);
        if (status != GS_OK) {
            gs_design_release(slot);
            return status == GS_ERROR_MEMORY && t->slot_count > 0 ? GS_OK : status;
        }
    }
    return GS_OK;
}

static gs_status stream(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call) {
    tour t = {.model = model, .visit = visit, .context = context};
    gs_status status = take_slots(&t, call);
    if (status == GS_OK)
        status = model->design.device->opencl && model->blocks.count > 1
                     ? visit_overlapped(&t, call)
                     : visit_all(&t, false, call);
    for (size_t i = 0; i < t.slot_count; i++)
        gs_design_release(&t.slots[i]);
    return status;
}

/* A full device has room for the slots of one pass, and passes would share the bus anyway. A signal
 * handler's pass goes ahead of the one that it has interrupted. */
static gs_status stream_in_turn(const gs_glm *model, gs_glm_visitor *visit, void *context,
                                gs_call *call) {
    static _Thread_local char mark;
    gs_device *device = model->design.device;
    if (!device->opencl || gs_cl_forked() || device->streamer == &mark)
        return stream(model, visit, context, call);
    while (!atomic_compare_exchange_strong(&device->streamer, &(const void *){NULL}, &mark)) {
        gs_sleep(1e-3);
        GS_TRY(gs_poll(call));
    }
    gs_status status = stream(model, visit, context, call);
    device->streamer = NULL;
    return status;
}

gs_status gs_glm_visit(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call) {
    const gs_blocks *blocks = &model->blocks;
    if (model->parts.ask)
        return GS_FAIL(call, GS_ERROR_VALUE, "this model's rows are with its parts");
    if (blocks->count == 0)
        return visit(context, model, 0, call);
    if (blocks->resident < blocks->count)
        return stream_in_turn(model, visit, context, call);
    for (size_t number = 0; number < blocks->count; number++)
        GS_TRY(visit_resident(model, number, visit, context, call));
    return GS_OK;
}

static gs_status do_nothing(void *context, const gs_glm *block, size_t first, gs_call *call) {
    (void)context, (void)block, (void)first, (void)call;
    return GS_OK;
}

gs_status gs_glm_check_file(const gs_glm *model, gs_call *call) {
    return model->blocks.file.runs ? gs_glm_visit(model, do_nothing, NULL, call) : GS_OK;
}
