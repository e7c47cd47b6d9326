/* Visits the row chunks in order. On an OpenCL device, a second thread loads the streaming ones
 * ahead. */
#include "models/glm/visit.h"

#include "backend/opencl/context.h"
#include "base/system.h"

enum { MAX_SLOTS = 2 };

typedef struct {
    const gs_glm *model;
    gs_glm_visitor *visit;
    void *context;
    gs_glm_design slots[MAX_SLOTS]; /* buffers for the streaming chunks, used in turn */
    size_t slot_count;

    /* The state that the loading thread shares with the caller. `loaded` and `visited` count chunks
     * from the model's first. */
    gs_mutex lock;
    gs_condition changed;
    size_t loaded, visited;
    bool must_stop, has_stopped;
    gs_status load_status;
    gs_call load_call;
} stream_state;

/* A model of one row chunk, whose design has the buffers of `buffers`. */
static gs_glm chunk_model(const gs_glm *model, size_t number, const gs_glm_design *buffers) {
    gs_glm chunk = *model;
    chunk.chunks = (gs_row_chunks){0};
    chunk.subsample = NULL;
    chunk.row_data = gs_row_data_from(model->row_data, &model->design, number * model->chunks.rows);
    chunk.design = *buffers;
    chunk.design.rows = model->chunks.designs[number].rows;
    chunk.design.tiles = model->chunks.designs[number].tiles;
    chunk.design.stored_terms = model->chunks.designs[number].stored_terms;
    chunk.design.row_parameter = model->design.row_parameter;
    chunk.design.offset_centre = model->design.offset_centre;
    return chunk;
}

static gs_status visit_resident(const gs_glm *model, size_t number, gs_glm_visitor *visit,
                                void *context, gs_call *call) {
    gs_glm chunk = chunk_model(model, number, &model->chunks.designs[number]);
    gs_glm_design *design = &chunk.design;
    if (!model->has_other_offset)
        return visit(context, &chunk, number * model->chunks.rows, call);
    gs_status status = gs_glm_allocate_rows(design, design->predictors, &design->offset, call);
    if (status == GS_OK)
        status = gs_pack_offset(design, &chunk.row_data, call);
    if (status == GS_OK)
        status = visit(context, &chunk, number * model->chunks.rows, call);
    gs_buffer_release(&design->offset);
    return status;
}

static gs_glm streamed_chunk(const stream_state *t, size_t number) {
    size_t turn = number - t->model->chunks.resident;
    return chunk_model(t->model, number, &t->slots[turn % gs_max(t->slot_count, 1)]);
}

static gs_status load(const stream_state *t, size_t number, gs_call *call) {
    gs_glm chunk = streamed_chunk(t, number);
    return gs_row_chunks_load(&t->model->chunks, number, &chunk.row_data, &chunk.design, call);
}

/* Each time the loader polls, it wakes the visiting thread, so that this thread can check for
 * Ctrl-C. */
static bool loader_should_stop(void *context) {
    stream_state *t = context;
    gs_lock(&t->lock);
    bool must_stop = t->must_stop;
    gs_condition_wake_all(&t->changed);
    gs_unlock(&t->lock);
    return must_stop;
}

static void *load_ahead(void *context) {
    stream_state *t = context;
    gs_status status = GS_OK;
    gs_lock(&t->lock);
    while (status == GS_OK && !t->must_stop && t->loaded < t->model->chunks.count) {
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

static gs_status await_chunk(stream_state *t, size_t number, gs_call *call) {
    for (;;) {
        gs_lock(&t->lock);
        if (t->loaded <= number && !t->has_stopped)
            gs_condition_wait(&t->changed, &t->lock);
        bool is_loaded = t->loaded > number, has_stopped = t->has_stopped;
        gs_unlock(&t->lock);
        if (is_loaded)
            return GS_OK;
        if (has_stopped)
            return GS_FAIL(call, t->load_status, "%s", t->load_call.message);
        GS_TRY(gs_poll(call));
    }
}

static gs_status free_slot(stream_state *t, gs_call *call) {
    GS_TRY(gs_device_synchronize(t->model->design.device, call));
    gs_lock(&t->lock);
    t->visited++;
    gs_condition_wake_all(&t->changed);
    gs_unlock(&t->lock);
    return GS_OK;
}

/* The terms of a streaming chunk have no slot, because their size differs from chunk to chunk. */
static gs_status visit_streamed(const stream_state *t, size_t number, gs_call *call) {
    gs_glm chunk = streamed_chunk(t, number);
    gs_glm_design *design = &chunk.design;
    gs_stored_terms terms = {0};
    gs_status status = GS_OK;
    if (design->terms && design->device->opencl) {
        status = gs_upload_terms(&terms, design->stored_terms, design->device, call);
        design->stored_terms = &terms;
    }
    if (status == GS_OK)
        status = t->visit(t->context, &chunk, number * t->model->chunks.rows, call);
    gs_release_terms(&terms);
    return status;
}

static gs_status visit_all(stream_state *t, bool has_loader, gs_call *call) {
    const gs_row_chunks *chunks = &t->model->chunks;
    for (size_t number = 0; number < chunks->resident; number++)
        GS_TRY(visit_resident(t->model, number, t->visit, t->context, call));
    for (size_t number = chunks->resident; number < chunks->count; number++) {
        GS_TRY(has_loader ? await_chunk(t, number, call) : load(t, number, call));
        GS_TRY(visit_streamed(t, number, call));
        if (has_loader)
            GS_TRY(free_slot(t, call));
    }
    return GS_OK;
}

static void use_loading_queue(stream_state *t, bool uses_upload_queue) {
    for (gs_glm_design *slot = t->slots; slot < t->slots + t->slot_count; slot++)
        slot->x.uses_upload_queue = slot->y.uses_upload_queue = slot->trials.uses_upload_queue =
            slot->weights.uses_upload_queue = slot->offset.uses_upload_queue =
                slot->folds.uses_upload_queue = uses_upload_queue;
}

static gs_status visit_overlapped(stream_state *t, gs_call *call) {
    /* The slots come from the buffer pool, and earlier work may still be using them. */
    GS_TRY(gs_device_synchronize(t->model->design.device, call));
    gs_mutex_init(&t->lock);
    gs_condition_init(&t->changed);
    t->loaded = t->visited = t->model->chunks.resident;
    t->load_call = (gs_call){.should_stop = loader_should_stop, .context = t};
    use_loading_queue(t, true);
    if (!gs_thread_start(load_ahead, t)) {
        use_loading_queue(t, false);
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

/* The CPU uses one slot, because loading would only compete with the pass for its threads. A device
 * with no room for a second slot also uses one. */
static gs_status take_slots(stream_state *t, gs_call *call) {
    const gs_glm *model = t->model;
    const gs_row_chunks *chunks = &model->chunks;
    size_t wanted =
        gs_min(model->design.device->opencl ? MAX_SLOTS : 1, chunks->count - chunks->resident);
    for (; t->slot_count < wanted; t->slot_count++) {
        gs_glm_design *slot = &t->slots[t->slot_count];
        *slot = model->design;
        slot->tiles = chunks->rows / GS_TILE_ROWS;
        gs_status status = gs_design_allocate(slot, &model->row_data, call);
        if (status != GS_OK) {
            gs_design_release(slot);
            return status == GS_ERROR_MEMORY && t->slot_count > 0 ? GS_OK : status;
        }
    }
    return GS_OK;
}

static gs_status stream(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call) {
    stream_state t = {.model = model, .visit = visit, .context = context};
    gs_status status = take_slots(&t, call);
    if (status == GS_OK)
        status = model->design.device->opencl && model->chunks.count > 1
                     ? visit_overlapped(&t, call)
                     : visit_all(&t, false, call);
    for (size_t i = 0; i < t.slot_count; i++)
        gs_design_release(&t.slots[i]);
    return status;
}

/* Only one thread at a time may stream on a device. A full device has room for the slots of just
 * one pass, and several passes would share the bus anyway. A pass that a signal handler starts does
 * not wait for the pass that it interrupted. */
static gs_status stream_in_turn(const gs_glm *model, gs_glm_visitor *visit, void *context,
                                gs_call *call) {
    static _Thread_local char thread_marker;
    gs_device *device = model->design.device;
    if (!device->opencl || gs_cl_forked() || device->streaming_thread == &thread_marker)
        return stream(model, visit, context, call);
    while (!atomic_compare_exchange_strong(&device->streaming_thread, &(const void *){NULL},
                                           &thread_marker)) {
        gs_sleep(1e-3);
        GS_TRY(gs_poll(call));
    }
    gs_status status = stream(model, visit, context, call);
    device->streaming_thread = NULL;
    return status;
}

gs_status gs_glm_visit(const gs_glm *model, gs_glm_visitor *visit, void *context, gs_call *call) {
    const gs_row_chunks *chunks = &model->chunks;
    if (model->shards.ask)
        return GS_FAIL(call, GS_ERROR_VALUE, "this model's rows are in its shards");
    if (chunks->count == 0)
        return visit(context, model, 0, call);
    if (chunks->resident < chunks->count)
        return stream_in_turn(model, visit, context, call);
    for (size_t number = 0; number < chunks->count; number++)
        GS_TRY(visit_resident(model, number, visit, context, call));
    return GS_OK;
}

static gs_status do_nothing(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    (void)context, (void)chunk, (void)first, (void)call;
    return GS_OK;
}

gs_status gs_glm_check_file(const gs_glm *model, gs_call *call) {
    return model->chunks.file.runs ? gs_glm_visit(model, do_nothing, NULL, call) : GS_OK;
}
