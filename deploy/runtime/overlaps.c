/* Removing faces that better ones cover. */
#include <stdlib.h>

#include "grid.h"
#include "model.h"

/* Each test of cover is a visitor whose context is the box that may be covered. */
static bool is_duplicate(void *box, const float better[4], size_t label) {
    (void)label;
    return box_iou(better, box) > SUPPRESSION_IOU;
}

static bool is_same_face(void *box, const float earlier[4], size_t label) {
    (void)label;
    return box_iou(earlier, box) > SAME_FACE_IOU;
}

static bool is_part(void *box, const float better[4], size_t label) {
    (void)label;
    float x = (better[2] - better[0]) * FACE_CORE_MARGIN, y = (better[3] - better[1]) * FACE_CORE_MARGIN;
    const float core[4] = {better[0] - x, better[1] - y, better[2] + x, better[3] + y};
    return box_intersection(core, box) > PART_SHARE * box_area(box);
}

/* Keeps the faces that no earlier one covers. Faces that are removed still cover later ones if `removed_cover`. */
static gluonface_status sift(face_list *list, int width, int height, grid_visitor covers, bool removed_cover) {
    if (list->count < 2) return GLUONFACE_OK;
    grid boxes;
    gluonface_status status = grid_open(&boxes, width, height);
    size_t kept = 0;
    for (size_t index = 0; index < list->count && status == GLUONFACE_OK; index++) {
        gluonface_face face = *face_at(list, index);
        bool stays = !grid_walk(&boxes, face.box, covers, face.box);
        if (stays) *face_at(list, kept++) = face;
        if (stays || removed_cover) status = grid_add(&boxes, face.box, index);
    }
    list->count = kept;
    grid_close(&boxes);
    return status;
}

static int best_first(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->face.score != b->face.score) return a->face.score > b->face.score ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

gluonface_status faces_suppress(face_list *list, int width, int height) {
    if (list->count) qsort(list->memory.data, list->count, sizeof(candidate), best_first);
    return sift(list, width, height, is_duplicate, false);
}

gluonface_status faces_drop_parts(face_list *list, int width, int height) {
    return sift(list, width, height, is_part, true);
}

gluonface_status faces_drop_known(face_list *list, size_t earlier, float side, int width, int height) {
    if (list->count == earlier) return GLUONFACE_OK;
    grid boxes;
    gluonface_status status = grid_open(&boxes, width, height);
    size_t kept = earlier;
    for (size_t index = 0; index < list->count && status == GLUONFACE_OK; index++) {
        gluonface_face face = *face_at(list, index);
        if (index < earlier)
            status = grid_add(&boxes, face.box, index);
        else if (longer_side(face.box) >= side || !grid_walk(&boxes, face.box, is_same_face, face.box))
            *face_at(list, kept++) = face;
    }
    list->count = kept;
    grid_close(&boxes);
    return status;
}
