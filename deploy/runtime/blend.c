/* Moving faces to a weighted mean of their duplicates, as gluonface.inference.decode does it. */
#include "grid.h"
#include "model.h"

typedef struct {
    const gluonface_face *face;
    face_list *duplicates;
    double weight, box[4], landmarks[5][2];
} sums;

static bool add_duplicate(void *context, const float box[4], size_t index) {
    sums *total = context;
    gluonface_face *duplicate = face_at(total->duplicates, index);
    double overlap = box_iou(total->face->box, box) - SUPPRESSION_IOU;
    double confidence = duplicate->score - BLEND_SHARE * total->face->score;
    if (!(overlap > 0)) return false;
    duplicate->score = 0; /* so that it counts for no later face */
    if (!(confidence > 0)) return false;
    double weight = overlap * confidence;
    total->weight += weight;
    for (int side = 0; side < 4; side++) total->box[side] += weight * box[side];
    for (int point = 0; point < 5; point++)
        for (int axis = 0; axis < 2; axis++)
            total->landmarks[point][axis] += weight * duplicate->landmarks[point][axis];
    return false;
}

static void blend(gluonface_face *face, face_list *duplicates, const grid *boxes) {
    sums total = {.face = face, .duplicates = duplicates};
    grid_walk(boxes, face->box, add_duplicate, &total);
    for (int side = 0; side < 4; side++) face->box[side] = total.box[side] / total.weight;
    for (int point = 0; point < 5; point++)
        for (int axis = 0; axis < 2; axis++) face->landmarks[point][axis] = total.landmarks[point][axis] / total.weight;
}

gluonface_status faces_blend(face_list *list, face_list *duplicates, int width, int height) {
    if (!list->count) return GLUONFACE_OK;
    grid boxes;
    gluonface_status status = grid_open(&boxes, width, height);
    for (size_t index = 0; index < duplicates->count && status == GLUONFACE_OK; index++)
        status = grid_add(&boxes, face_at(duplicates, index)->box, index);
    for (size_t index = 0; index < list->count && status == GLUONFACE_OK; index++)
        blend(face_at(list, index), duplicates, &boxes);
    grid_close(&boxes);
    return status;
}
