/* Forms the Schur complement and reads its inverse on the host. Both work on one trailing row at a
 * time, which stays in the cache while the blocks that are linked to it go by. */
#include "linalg/sparse/complement.h"

#include <string.h>

#include "backend/cpu/threads.h"

enum {
    TASK_PRODUCTS = 32 << 10,
    AHEAD = 6, /* how many links ahead a block is prefetched */
};

typedef struct {
    const gs_complement *self;
    gs_row_sink *sink;
    gs_row_source *source;
} job;

static gs_status for_each_segment(job *j, gs_step *step, gs_call *call) {
    const gs_structure *s = j->self->elimination->structure;
    double cost = (s->products + (double)s->trailing.count) / (double)(s->segment_count + 1);
    return gs_parallel_steps(s->segment_count, (size_t)(TASK_PRODUCTS / (cost + 256)) + 1, step, j,
                             call);
}

GS_INLINE void prefetch_block(const gs_elimination *e, size_t position, size_t d) {
    const gs_links *l = &e->structure->leading;
    gs_row_link next = e->structure->by_row[gs_min(position + AHEAD, l->count - 1)];
    size_t start = l->starts[next.block];
    __builtin_prefetch(l->targets + start);
    __builtin_prefetch(l->targets + next.link);
    __builtin_prefetch(e->factor.links + start * d);
    __builtin_prefetch(e->factor.links + (start + next.link) / 2 * d);
    __builtin_prefetch(e->factor.links + next.link * d);
}

GS_INLINE void subtract_products(const gs_elimination *e, gs_row_segment segment, size_t d,
                                 double *restrict row) {
    const gs_links l = e->structure->leading;
    const double *restrict g = e->factor.links;
    for (size_t i = segment.first; i < segment.end; i++) {
        gs_row_link own = e->structure->by_row[i];
        prefetch_block(e, i, d);
        if (own.link >= l.ends[own.block])
            continue;
        for (size_t link = l.starts[own.block]; link <= own.link; link++) {
            double product = g[own.link * d] * g[link * d];
            for (size_t c = 1; c < d; c++)
                product += g[own.link * d + c] * g[link * d + c];
            row[l.targets[link]] -= product;
        }
    }
}

static void finish_row(const job *j, size_t row, double *entries) {
    const gs_elimination *e = j->self->elimination;
    const gs_links *f = &e->structure->trailing;
    for (size_t link = f->starts[row]; link < f->ends[row]; link++)
        entries[f->targets[link]] += e->trailing[link];
    j->sink(j->self, row, entries);
}

static void form_segment(void *context, size_t index, size_t worker) {
    const job *j = context;
    const gs_elimination *e = j->self->elimination;
    gs_row_segment segment = e->structure->segments[index];
    double *entries = e->rows + worker * e->row_step;
    GS_WITH_BLOCK_SIZE(e->structure->leading.block_size, subtract_products(e, segment, d, entries));
    if (segment.parts == 1) {
        finish_row(j, segment.row, entries);
        return;
    }
    memcpy(e->partials + segment.partial, entries, (segment.row + 1) * sizeof *entries);
    memset(entries, 0, (segment.row + 1) * sizeof *entries);
}

static void join_segments(void *context, size_t index, size_t worker) {
    const job *j = context;
    const gs_elimination *e = j->self->elimination;
    gs_row_segment segment = e->structure->segments[index];
    if (segment.part != 1)
        return;
    size_t length = segment.row + 1;
    double *entries = e->rows + worker * e->row_step;
    const double *partial = e->partials + segment.partial - length;
    for (size_t part = 0; part < segment.parts; part++, partial += length)
        for (size_t k = 0; k < length; k++)
            entries[k] += partial[k];
    finish_row(j, segment.row, entries);
}

gs_status gs_form_rows(const gs_complement *self, gs_row_sink *sink, gs_call *call) {
    const gs_elimination *e = self->elimination;
    job j = {self, sink, NULL};
    memset(e->rows, 0, gs_thread_count() * e->row_step * sizeof *e->rows);
    GS_TRY(for_each_segment(&j, form_segment, call));
    return e->structure->partial_sums ? for_each_segment(&j, join_segments, call) : GS_OK;
}

GS_INLINE void multiply_row(const gs_elimination *e, gs_row_segment segment, size_t d,
                            const double *row) {
    const gs_links l = e->structure->leading;
    for (size_t i = segment.first; i < segment.end; i++) {
        gs_row_link own = e->structure->by_row[i];
        prefetch_block(e, i, d);
        for (size_t c = 0; c < d; c++) {
            const double *g = e->factor.links + c;
            size_t link = l.starts[own.block], end = l.ends[own.block];
            double even = 0, odd = 0;
            for (; link + 1 < end; link += 2) {
                even += row[l.targets[link]] * g[link * d];
                odd += row[l.targets[link + 1]] * g[(link + 1) * d];
            }
            if (link < end)
                even += row[l.targets[link]] * g[link * d];
            e->inverse.links[own.link * d + c] = even + odd;
        }
    }
}

static void gather_segment(void *context, size_t index, size_t worker) {
    const job *j = context;
    const gs_elimination *e = j->self->elimination;
    const gs_links *f = &e->structure->trailing;
    gs_row_segment segment = e->structure->segments[index];
    double *row = e->rows + worker * e->row_step;
    j->source(j->self, segment.row, row);
    GS_WITH_BLOCK_SIZE(e->structure->leading.block_size, multiply_row(e, segment, d, row));
    for (size_t link = f->starts[segment.row];
         segment.part == 0 && link < f->starts[segment.row + 1]; link++)
        e->trailing_inverse[link] = row[f->targets[link]];
}

gs_status gs_gather_inverse(const gs_complement *self, gs_row_source *source, gs_call *call) {
    return for_each_segment(&(job){self, NULL, source}, gather_segment, call);
}
