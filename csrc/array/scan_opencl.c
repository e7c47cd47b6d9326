/* Scans on OpenCL. Lines that are too long or too few for one step are cut into parts. The portable
 * form then has three phases: each part's total, a scan of the totals, and the parts. Where
 * work-groups can wait for each other, long rows take one pass; see kernels/scan/lookback.h. */
#include "array/map.h"
#include "array/scan.h"
#include "array/variant.h"
#include "backend/opencl/context.h"
#include "base/size.h"

/* Work-items of scan_columns for each compute unit that keep memory busy. */
enum { ITEMS_PER_UNIT = 2048, MIN_COLUMN_PART = 64 };

/* Beyond these, scan_columns reads whole sectors, or scan_rows has mostly empty tiles. */
enum { MAX_WOVEN = 8, MIN_WOVEN_ELEMENTS = 1024 };

typedef struct {
    const gs_scan_pass *pass;
    gs_device *device;
    const char *kernel, *options;
    size_t groups;
    gs_scan_job job;
} plan;

static void reverse_inner(gs_lines *lines) {
    lines->offset += (int64_t)(lines->inner - 1) * lines->inner_stride;
    lines->inner_stride = -lines->inner_stride;
}

/* Whether a few long lines take turns in one unbroken run of memory. */
static bool are_woven(gs_scan_job *job) {
    if (job->target.stride < 0) {
        reverse_inner(&job->source);
        reverse_inner(&job->target);
    }
    const gs_lines *lines = &job->source;
    return lines->inner <= MAX_WOVEN && lines->length * lines->inner >= MIN_WOVEN_ELEMENTS &&
           lines->stride == (int64_t)lines->inner * lines->inner_stride;
}

static void plan_rows(plan *p) {
    gs_scan_job *job = &p->job;
    size_t bytes = gs_dtypes[p->pass->folding->compute].size, woven = job->source.inner;
    size_t run = GS_SCAN_RUN(bytes, p->device->opencl->is_nvidia);
    uint32_t max_bits = GS_GROUP_BITS - gs_log2_up(woven);
    job->part_length = gs_min(job->source.length, run << max_bits);
    job->parts = gs_divide_up(job->source.length, job->part_length);
    job->team_bits = woven > 1 ? max_bits : gs_log2_up(gs_divide_up(job->part_length, run));
    job->run = (uint32_t)gs_divide_up(job->part_length, (size_t)1 << job->team_bits);
    /* Runs that start an odd distance apart need no gaps. */
    size_t twos = (size_t)__builtin_ctzll(job->run * woven), nowhere = 31;
    job->pad_bits = (uint32_t)(twos ? gs_clamp(twos, GS_BANK_BITS(bytes), GS_GROUP_BITS) : nowhere);
    p->kernel = "scan_rows";
    p->options = "";
    size_t together = woven > 1 ? 1 : GS_GROUP_SIZE >> job->team_bits;
    p->groups = gs_divide_up(job->source.outer, together) * job->parts;
}

static void plan_columns(plan *p) {
    gs_scan_job *job = &p->job;
    size_t lines = gs_line_count(&job->source), wanted = ITEMS_PER_UNIT * p->device->compute_units;
    /* Parts cost a second reading, which does not pay once the device is a quarter full. */
    size_t parts = 4 * lines >= wanted ? 1 : wanted / lines;
    job->part_length = gs_max(gs_divide_up(job->source.length, parts), MIN_COLUMN_PART);
    job->parts = gs_divide_up(job->source.length, job->part_length);
    p->kernel = "scan_columns";
    bool is_short = job->source.length <= GS_QUAD && p->device->kind == GS_KIND_GPU;
    p->options = is_short ? "-DGS_SHORT_LINES" : "";
    p->groups = gs_divide_up(lines * job->parts, GS_GROUP_SIZE);
}

static gs_status launch(plan *p, gs_scan_phase phase, const gs_array *carries, gs_call *call) {
    const gs_folding *folding = p->pass->folding;
    const gs_cl_kernel *kernel;
    const char *options =
        phase == GS_SCAN_ONE_PASS || phase == GS_SCAN_REPAIR ? "-DGS_ONE_PASS" : p->options;
    GS_TRY(gs_cl_find_variant(p->device, p->kernel, folding->compute, p->job.traits, options,
                              &kernel, call));
    p->job.phase = phase;
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&p->job), gs_cl_array(&folding->source),
                                        gs_cl_array(p->pass->target), gs_cl_array(carries)};
    return gs_cl_launch(kernel, phase == GS_SCAN_REPAIR ? 1 : p->groups, arguments,
                        GS_COUNT(arguments), call);
}

static gs_status scan_totals(const plan *p, const gs_array *totals, gs_call *call) {
    gs_scan_job job = p->job;
    job.traits = GS_TRAIT(p->pass->folding->fold, GS_TRAIT_FOLD);
    job.team_bits = (uint32_t)gs_min(gs_log2_up(gs_divide_up(job.parts, 4)), GS_GROUP_BITS);
    job.run = (uint32_t)gs_divide_up(job.parts, (size_t)1 << job.team_bits);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(p->device, "scan_totals", p->pass->folding->compute, job.traits, "",
                              &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job), gs_cl_array(totals)};
    size_t groups = gs_divide_up(gs_line_count(&job.source), GS_GROUP_SIZE >> job.team_bits);
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

static gs_status in_three_phases(plan *p, const gs_array *totals, gs_call *call) {
    GS_TRY(launch(p, GS_SCAN_TOTALS, totals, call));
    GS_TRY(scan_totals(p, totals, call));
    return launch(p, GS_SCAN_PARTS, totals, call);
}

static gs_status in_one_pass(plan *p, const gs_array *board, gs_call *call) {
    GS_TRY(gs_map_fill(board, gs_packed_run(&(int64_t){0}, GS_INT64), call));
    GS_TRY(launch(p, GS_SCAN_ONE_PASS, board, call));
    return launch(p, GS_SCAN_REPAIR, board, call);
}

gs_status gs_scan_on_opencl(const gs_scan_pass *pass, gs_call *call) {
    gs_device *device = gs_array_device(pass->target);
    plan p = {pass, device,
              .job = {.traits = gs_folding_traits(pass->folding, pass->target->dtype),
                      .source = pass->folding->lines,
                      .target = pass->lines,
                      .first = pass->first,
                      .exclusive = pass->exclusive,
                      .patience = device->opencl->patience}};
    /* A line of a few elements is no more than one work-item's share. */
    bool by_rows = pass->lines.inner == 1 ? pass->lines.length > GS_QUAD : are_woven(&p.job);
    (by_rows ? plan_rows : plan_columns)(&p);
    if (p.job.parts == 1)
        return launch(&p, GS_SCAN_WHOLE, NULL, call);

    bool waits = by_rows && pass->lines.inner == 1 && device->opencl->can_wait;
    size_t parts = gs_line_count(&pass->lines) * p.job.parts;
    size_t words =
        waits ? GS_BOARD_HEADER + parts * GS_BOARD_WORDS : parts * GS_STATE_BYTES / sizeof(int64_t);
    gs_array carries;
    GS_TRY(gs_array_create(&carries, device, GS_INT64, &(gs_shape){1, {words}}, NULL, call));
    gs_status status = (waits ? in_one_pass : in_three_phases)(&p, &carries, call);
    gs_array_release(&carries);
    return status;
}
