/* The policy of gluonface.inference.search, whose constants reach this file through model.h. */
#include "search.h"

#include <math.h>
#include <stdbool.h>

#include "model.h"

static int shorter_side(gluonface_image image) { return image.width < image.height ? image.width : image.height; }

gluonface_status search_once(gluonface_detector *detector, gluonface_image image, const gluonface_settings *settings) {
    head_output head;
    TRY(network_run(detector->net, image, settings->gate ? GATE_LOGIT : -INFINITY, &head));
    return faces_decode(&detector->pass, &detector->anchors, &head, image.width, image.height, settings->threshold);
}

/* Averages squares of four pixels. The image may already lie in `shrunk`: writing never overtakes reading. */
static gluonface_status halve(buffer *shrunk, gluonface_image *image) {
    int width = image->width / 2, height = image->height / 2;
    TRY(buffer_reserve(shrunk, (size_t)width * height * 3));
    uint8_t *to = shrunk->data;
    for (int y = 0; y < height; y++) {
        const uint8_t *upper = image->pixels + 2 * y * image->stride, *lower = upper + image->stride;
        for (int x = 0; x < width; x++, upper += 6, lower += 6)
            for (int channel = 0; channel < 3; channel++)
                *to++ = (upper[channel] + upper[3 + channel] + lower[channel] + lower[3 + channel] + 2) / 4;
    }
    *image = (gluonface_image){shrunk->data, width, height, (size_t)width * 3, image->order};
    return GLUONFACE_OK;
}

/* Tiles overlap by one step, and share the steps along a side about equally. */
static int tile_steps(int length) { return length > TILE_OVERLAP ? (length - 1) / TILE_OVERLAP : 1; }

static int tile_count(int length) { return (tile_steps(length) - 1) / (TILE_SIDE / TILE_OVERLAP - 1) + 1; }

static int tile_start(int length, int index) {
    return (int)((int64_t)tile_steps(length) * index / tile_count(length)) * TILE_OVERLAP;
}

static int tile_end(int length, int index) {
    int end = tile_start(length, index + 1) + TILE_OVERLAP;
    return end < length ? end : length;
}

static void move(gluonface_face *face, int scale, int left, int top) {
    const int shift[2] = {left, top};
    for (int side = 0; side < 4; side++) face->box[side] = face->box[side] * scale + shift[side % 2];
    for (int point = 0; point < 5; point++)
        for (int axis = 0; axis < 2; axis++)
            face->landmarks[point][axis] = face->landmarks[point][axis] * scale + shift[axis];
}

static bool is_at_seam(const float box[4], const int tile[4], gluonface_image image) {
    const int border[4] = {0, 0, image.width, image.height};
    for (int side = 0; side < 4; side++)
        if (tile[side] != border[side] && fabsf(box[side] - tile[side]) < SEAM_MARGIN) return true;
    return false;
}

static bool may_hide_larger_faces(gluonface_image image) {
    bool tiled = image.width > TILE_SIDE || image.height > TILE_SIDE;
    return shorter_side(image) > (tiled ? TILE_OVERLAP - 2 * SEAM_MARGIN : ONE_PASS_SIDE);
}

/* Adds the faces of one tile (left, top, right, bottom) of an image that has been shrunk `scale` times. */
static gluonface_status search_tile(gluonface_detector *detector, gluonface_image image, const int tile[4], int scale,
                                    const gluonface_settings *settings) {
    const uint8_t *corner = image.pixels + tile[1] * image.stride + (size_t)tile[0] * 3;
    gluonface_image part = {corner, tile[2] - tile[0], tile[3] - tile[1], image.stride, image.order};
    TRY(search_once(detector, part, settings));
    for (size_t index = 0; index < detector->pass.count; index++) {
        gluonface_face *face = face_at(&detector->pass, index);
        move(face, 1, tile[0], tile[1]);
        if (is_at_seam(face->box, tile, image)) continue;
        if (scale > 1 && longer_side(face->box) < SMALLEST_SHRUNK_FACE) continue;
        if (may_hide_larger_faces(image) && longer_side(face->box) > LARGEST_FINE_FACE) continue;
        move(face, scale, 0, 0);
        TRY(faces_append(&detector->found, face));
    }
    return GLUONFACE_OK;
}

static gluonface_status search_tiles(gluonface_detector *detector, gluonface_image image, int scale,
                                     const gluonface_settings *settings) {
    for (int row = 0; row < tile_count(image.height); row++)
        for (int column = 0; column < tile_count(image.width); column++) {
            const int tile[4] = {tile_start(image.width, column), tile_start(image.height, row),
                                 tile_end(image.width, column), tile_end(image.height, row)};
            TRY(search_tile(detector, image, tile, scale, settings));
        }
    return GLUONFACE_OK;
}

gluonface_status search_all_sizes(gluonface_detector *detector, gluonface_image image,
                                  const gluonface_settings *settings) {
    detector->found.count = 0;
    if (shorter_side(image) < SMALLEST_PICTURE) return GLUONFACE_OK;
    TRY(search_tiles(detector, image, 1, settings));
    gluonface_image shrunk = image;
    for (int scale = SHRINK; may_hide_larger_faces(shrunk); scale *= SHRINK) {
        for (int factor = 1; factor < SHRINK; factor *= 2) TRY(halve(&detector->shrunk, &shrunk));
        size_t earlier = detector->found.count;
        TRY(search_tiles(detector, shrunk, scale, settings));
        TRY(faces_drop_known(&detector->found, earlier, PRECISE_SHRUNK_FACE * scale, image.width, image.height));
    }
    TRY(faces_suppress(&detector->found, image.width, image.height));
    return faces_drop_parts(&detector->found, image.width, image.height);
}
