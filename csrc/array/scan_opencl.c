/* Chooses and launches the scan kernels on OpenCL.
 *
 * Lines (see lines.h) that are long, or too few to fill the device, are split into chunks. The
 * portable scan then has three phases: the total of each chunk, a scan of those totals, and a scan
 * of each chunk. On devices where work-groups can wait for each other, long lines along the
 * innermost axis take one pass over the source; see kernels/scan/lookback.h.
 */
#include "array/map.h"
#include "array/scan.h"
#include "array/variant.h"
#include "backend/opencl/context.h"
#include "base/size.h"

/* For scan_columns: the work-items per compute unit that are needed to use the full memory
 * bandwidth, and the length of the shortest chunk. */
enum { ITEMS_PER_UNIT = 2048, MIN_COLUMN_CHUNK = 64 };

/* Limits for using scan_rows on interleaved lines, such as the columns of a narrow row-major
 * matrix. With more lines, scan_columns uses all of the 32 bytes that a GPU fetches at once. With
 * fewer elements, the tiles of scan_rows would be mostly empty. */
enum { MAX_INTERLEAVED = 8, MIN_INTERLEAVED_ELEMENTS = 1024 };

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

/* Whether a few long lines are interleaved in one gapless range of memory. For a reversed scan,
 * this also reverses the order of the lines in the job. */
static bool are_interleaved(gs_scan_job *job) {
    if (job->target.stride < 0) {
        reverse_inner(&job->source);
        reverse_inner(&job->target);
    }
    const gs_lines *lines = &job->source;
    return lines->inner <= MAX_INTERLEAVED &&
           lines->length * lines->inner >= MIN_INTERLEAVED_ELEMENTS &&
           lines->stride == (int64_t)lines->inner * lines->inner_stride;
}

static void plan_rows(plan *p) {
    gs_scan_job *job = &p->job;
    size_t bytes = gs_dtypes[p->pass->fold_plan->compute].size, interleaved = job->source.inner;
    size_t run = GS_SCAN_RUN(bytes, p->device->opencl->is_nvidia);
    uint32_t max_bits = GS_GROUP_BITS - gs_log2_up(interleaved);
    job->chunk_length = gs_min(job->source.length, run << max_bits);
    job->chunks = gs_divide_up(job->source.length, job->chunk_length);
    job->subgroup_bits =
        interleaved > 1 ? max_bits : gs_log2_up(gs_divide_up(job->chunk_length, run));
    job->run = (uint32_t)gs_divide_up(job->chunk_length, (size_t)1 << job->subgroup_bits);
    /* A run is the elements that one work-item scans. Runs that start an odd distance apart have no
     * bank conflicts in local memory, and need no padding. */
    size_t trailing_zeros = (size_t)__builtin_ctzll(job->run * interleaved), no_padding = 31;
    job->pad_bits =
        (uint32_t)(trailing_zeros ? gs_clamp(trailing_zeros, GS_BANK_BITS(bytes), GS_GROUP_BITS)
                                  : no_padding);
    p->kernel = "scan_rows";
    p->options = "";
    size_t lines_per_group = interleaved > 1 ? 1 : GS_GROUP_SIZE >> job->subgroup_bits;
    p->groups = gs_divide_up(job->source.outer, lines_per_group) * job->chunks;
}

static void plan_columns(plan *p) {
    gs_scan_job *job = &p->job;
    size_t lines = gs_line_count(&job->source),
           full_items = ITEMS_PER_UNIT * p->device->compute_units;
    /* Chunks cost a second read, which does not pay once the lines fill a quarter of the device. */
    size_t chunks = 4 * lines >= full_items ? 1 : full_items / lines;
    job->chunk_length = gs_max(gs_divide_up(job->source.length, chunks), MIN_COLUMN_CHUNK);
    job->chunks = gs_divide_up(job->source.length, job->chunk_length);
    p->kernel = "scan_columns";
    bool is_short = job->source.length <= GS_QUAD && p->device->kind == GS_KIND_GPU;
    p->options = is_short ? "-DGS_SHORT_LINES" : "";
    p->groups = gs_divide_up(lines * job->chunks, GS_GROUP_SIZE);
}

static gs_status launch(plan *p, gs_scan_phase phase, const gs_array *carries, gs_call *call) {
    const gs_fold_plan *fold_plan = p->pass->fold_plan;
    const gs_cl_kernel *kernel;
    const char *options =
        phase == GS_SCAN_ONE_PASS || phase == GS_SCAN_REPAIR ? "-DGS_ONE_PASS" : p->options;
    GS_TRY(gs_cl_find_variant(p->device, p->kernel, fold_plan->compute, p->job.traits, options,
                              &kernel, call));
    p->job.phase = phase;
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&p->job), gs_cl_array(&fold_plan->source),
                                        gs_cl_array(p->pass->target), gs_cl_array(carries)};
    return gs_cl_launch(kernel, phase == GS_SCAN_REPAIR ? 1 : p->groups, arguments,
                        GS_COUNT(arguments), call);
}

static gs_status scan_totals(const plan *p, const gs_array *totals, gs_call *call) {
    gs_scan_job job = p->job;
    job.traits = GS_TRAIT(p->pass->fold_plan->fold, GS_TRAIT_FOLD);
    job.subgroup_bits = (uint32_t)gs_min(gs_log2_up(gs_divide_up(job.chunks, 4)), GS_GROUP_BITS);
    job.run = (uint32_t)gs_divide_up(job.chunks, (size_t)1 << job.subgroup_bits);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(p->device, "scan_totals", p->pass->fold_plan->compute, job.traits, "",
                              &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job), gs_cl_array(totals)};
    size_t groups = gs_divide_up(gs_line_count(&job.source), GS_GROUP_SIZE >> job.subgroup_bits);
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

static gs_status in_three_phases(plan *p, const gs_array *totals, gs_call *call) {
    GS_TRY(launch(p, GS_SCAN_TOTALS, totals, call));
    GS_TRY(scan_totals(p, totals, call));
    return launch(p, GS_SCAN_CHUNKS, totals, call);
}

static gs_status in_one_pass(plan *p, const gs_array *lookback, gs_call *call) {
    GS_TRY(gs_map_fill(lookback, gs_packed_run(&(int64_t){0}, GS_INT64), call));
    GS_TRY(launch(p, GS_SCAN_ONE_PASS, lookback, call));
    return launch(p, GS_SCAN_REPAIR, lookback, call);
}

gs_status gs_scan_on_opencl(const gs_scan_pass *pass, gs_call *call) {
    gs_device *device = gs_array_device(pass->target);
    plan p = {pass, device,
              .job = {.traits = gs_fold_traits(pass->fold_plan, pass->target->dtype),
                      .source = pass->fold_plan->lines,
                      .target = pass->lines,
                      .first = pass->first,
                      .exclusive = pass->exclusive,
                      .max_polls = device->opencl->max_polls}};
    /* A very short line needs only one work-item, so scan_columns handles it. */
    bool by_rows = pass->lines.inner == 1 ? pass->lines.length > GS_QUAD : are_interleaved(&p.job);
    (by_rows ? plan_rows : plan_columns)(&p);
    if (p.job.chunks == 1)
        return launch(&p, GS_SCAN_SINGLE_CHUNK, NULL, call);

    bool is_one_pass = by_rows && pass->lines.inner == 1 && device->opencl->has_forward_progress;
    size_t chunks = gs_line_count(&pass->lines) * p.job.chunks;
    size_t words = is_one_pass ? GS_LOOKBACK_HEADER_WORDS + chunks * GS_LOOKBACK_WORDS
                               : chunks * GS_STATE_BYTES / sizeof(int64_t);
    gs_array carries;
    GS_TRY(gs_array_create(&carries, device, GS_INT64, &(gs_shape){1, {words}}, NULL, call));
    gs_status status = (is_one_pass ? in_one_pass : in_three_phases)(&p, &carries, call);
    gs_array_release(&carries);
    return status;
}
