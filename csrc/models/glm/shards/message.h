/* A query on its way from a model to its parts, as plain numbers.
 *
 * Each part is an ordinary model, with the scaling and the unit of weights that suit its own rows,
 * so it is packed knowing nothing of the others. A question carries the asker's, which are its
 * frame. The part maps the vectors from that frame to its own, and the answer back. */
#ifndef GS_MODELS_GLM_SHARDS_MESSAGE_H
#define GS_MODELS_GLM_SHARDS_MESSAGE_H

#include "models/glm/query.h"

static inline size_t gs_frame_size(const gs_glm_design *design) {
    return 1 + 2 * design->columns;
}

void gs_frame_write(const gs_glm *model, double *frame);

size_t gs_question_size(const gs_glm_design *design, const gs_query *query);
void gs_question_write(const gs_glm *model, const gs_query *query, double *question);

/* Its pointers are into the numbers. */
typedef struct {
    gs_query query;
    double setting; /* the asker's design's */
    const double *frame;
} gs_question;

/* Fails unless the numbers are a question that this part can answer. */
gs_status gs_question_read(const gs_glm *part, const double *numbers, size_t size,
                           gs_question *question, gs_call *call);

/* For any kind but GS_CLUSTERS. A triangle comes back as a full square with the same R'R. */
gs_status gs_part_answer(const gs_glm *part, const gs_question *question, double *answer,
                         gs_call *call);

/* The scores of the part's share of each cluster, as in rows/clusters.h. `sums` comes zeroed. Since
 * a cluster may span parts, whoever asks adds these up before it finds their triangle. */
gs_status gs_part_clusters(const gs_glm *part, const gs_question *question, const int64_t *groups,
                           size_t group_count, double *sums, gs_call *call);

/* Maps a hat from the frame to the part's own. */
gs_status gs_part_hat(const gs_glm *part, const double *frame, gs_hat hat, double *blocks,
                      gs_call *call);

#endif
