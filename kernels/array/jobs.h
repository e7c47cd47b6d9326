/* The jobs of the array kernels. A job is a struct of parameters, passed as one kernel argument.
 *
 * A job's traits are small codes that select the formula and the element types. For a GPU they are
 * also compile-time constants, so that each program contains only the code that it needs; see
 * gs_cl_find_variant. Numeric constants are 64-bit words that hold a `number`; see
 * gs_number_from_word.
 */
#ifndef GS_KERNELS_JOBS_H
#define GS_KERNELS_JOBS_H

#include "kernels/array/nditer.h"
#include "kernels/common/launch.h"
#include "kernels/math/operations.h"

/* A quad is four consecutive elements, which one vector instruction loads. */
#define GS_QUAD 4

/* Each trait is one byte of a 64-bit word. */
#define GS_TRAIT(value, byte) ((uint64_t)(value) << 8 * (byte))
#ifdef GS_TRAITS
#define GS_READ_TRAIT(job, byte) ((uint32_t)((uint64_t)GS_TRAITS >> 8 * (byte)) & 255)
#else
#define GS_READ_TRAIT(job, byte) ((uint32_t)((job).traits >> 8 * (byte)) & 255)
#endif

/* The traits of `map`: the operation, and then the dtypes of the target and of each input. A
 * constant input has GS_NO_DTYPE. */
enum { GS_TRAIT_OPERATION, GS_TRAIT_MAP_DTYPES };

/* The elements that one work-item of `map` handles: enough bytes to hide the latency of memory.
 * `may_be_narrow` is true unless the compute type is float64. */
#define GS_MAP_ELEMENTS_PER_ITEM(may_be_narrow) ((may_be_narrow) ? 2 * GS_QUAD : GS_QUAD)

typedef struct {
    uint64_t traits;
    gs_nditer iter; /* over the target, then the inputs */
    uint64_t constants[GS_MAX_INPUTS];
    uint64_t lines, items; /* `items` is the number of work-items per line */
    /* Log2 of the number of lines that adjacent work-items alternate among. */
    uint32_t interleave_bits;
    uint32_t consecutive; /* whether each work-item takes quads, and not strided elements */
    uint32_t inputs_aligned, target_aligned;
} gs_map_job;

/* The lines that a reduction or a scan folds. A line is a 1-D slice along the folded axis, and
 * there are outer * inner of them. Element j of line o * inner + i is at
 *
 *     offset + o * outer_stride + j * stride + i * inner_stride
 */
typedef struct {
    uint64_t outer, length, inner;
    int64_t offset, outer_stride, stride, inner_stride;
} gs_lines;

GS_INLINE int64_t gs_line_start(const gs_lines *lines, uint64_t line) {
    uint64_t outer = lines->inner == 1 ? line : line / lines->inner;
    return lines->offset + (int64_t)outer * lines->outer_stride +
           (int64_t)(line - outer * lines->inner) * lines->inner_stride;
}

enum {
    GS_TRAIT_FOLD,
    GS_TRAIT_SKIP_NAN,
    GS_TRAIT_SOURCE,
    GS_TRAIT_TARGET,
    GS_TRAIT_STATISTIC, /* reductions only */
    GS_TRAIT_IS_COUNT_OR_BOOL
};

/* The size of a gs_fold_state, for any compute type. */
#define GS_STATE_BYTES 24

/* The elements that a work-item loads before it uses any of them, given the size of `number`. */
#define GS_BATCH(bytes) (64 / (bytes))

typedef struct {
    uint64_t traits;
    gs_lines source;
    uint64_t ddof;
    /* Each line is split into chunks, and one subgroup folds each chunk. A subgroup is a
     * power-of-two number of a work-group's work-items, its members. It is not OpenCL's
     * sub-group. */
    uint64_t chunks, chunk_length;
    uint32_t subgroup_bits;          /* log2 of the number of work-items in a subgroup */
    uint32_t subgroup_is_contiguous; /* if not, adjacent work-items take adjacent lines */
    uint32_t aligned;                /* whether every line can be loaded in aligned quads */
    uint32_t merges_chunks;          /* second stage: the input is the states from the first */
    uint32_t stores_states;          /* first of two stages: the output is states */
    uint64_t first;                  /* the index in a line at which this launch starts */
} gs_reduce_job;

typedef enum {
    GS_SCAN_SINGLE_CHUNK, /* every line is one chunk */
    GS_SCAN_TOTALS,       /* phase 1 of 3: compute the total of each chunk */
    GS_SCAN_CHUNKS,       /* phase 3 of 3: scan each chunk, given the earlier chunks' total */
    GS_SCAN_ONE_PASS,     /* each chunk waits for the totals of earlier chunks */
    GS_SCAN_REPAIR        /* redo the one-pass scan sequentially, if a wait timed out */
} gs_scan_phase;

/* The most elements that one work-item of scan_rows scans, given the size of `number`. NVIDIA's
 * GPUs have 48 KB of local memory, so their work-items take more. */
#define GS_SCAN_RUN(bytes, is_nvidia) (((is_nvidia) ? 128 : 64) / (bytes))

/* log2 of the number of elements that span all the banks of local memory. */
#define GS_BANK_BITS(bytes) ((bytes) == 4 ? 5 : 4)

/* The look-back table of a one-pass scan has a header, and then at most GS_LOOKBACK_WORDS words per
 * chunk. See kernels/scan/lookback.h. */
#define GS_LOOKBACK_HEADER_WORDS 4
#define GS_LOOKBACK_WORDS 4

typedef struct {
    uint64_t traits;
    gs_lines source, target;
    uint64_t first; /* the first output of an exclusive scan */
    uint64_t chunks, chunk_length;
    /* A subgroup of 2^subgroup_bits work-items scans a chunk. Each member scans `run` elements. */
    uint32_t subgroup_bits, run;
    uint32_t exclusive, phase;
    uint32_t max_polls; /* how many times a waiting work-group polls */
    /* Local memory has one element of padding after every 2^pad_bits elements. `pad_bits` is
     * between GS_BANK_BITS and GS_GROUP_BITS, or is 31 for no padding. */
    uint32_t pad_bits;
} gs_scan_job;

/* The arrays of a gather or scatter: the array that is indexed, the gathered result or the values
 * to scatter, and the positions. */
enum { GS_INDEXED, GS_DENSE, GS_POSITIONS };

typedef struct {
    gs_nditer iter;                        /* over those three arrays, without the indexed axes */
    gs_nditer indexed;                     /* over the indexed axes of the first array */
    uint64_t position_count, lines, quads; /* `quads` is the number of quads per line */
    uint32_t bytes, scatters; /* the size of an element; 1 to scatter, or 0 to gather */
} gs_index_job;

typedef enum { GS_ARANGE, GS_UNIFORM, GS_NORMAL } gs_sequence_kind;
enum { GS_TRAIT_KIND, GS_TRAIT_DTYPE, GS_TRAIT_FRACTION_BITS };

typedef struct {
    uint64_t traits;
    uint64_t count, seed, shift, scale;
} gs_sequence_job;

/* The elements of a mask that one work-item of find_true handles. */
#define GS_MASK_RUN 32

#endif
